// Package doctest tests the manual: README.md, docs/*.md and examples/*/README.md.
//
// Every go block is type-checked against the real packages, and none is run.
//
//   - A block with a package clause must compile as it stands.
//   - Any other is declarations, or else statements. Its imports are supplied,
//     its variables may go unused, and it may return anything. It can use the
//     names in testdata/prelude.txt, and those of the page's earlier blocks.
//   - A block whose fence is marked "go file=examples/hello/main.go" must also
//     equal that file. This works for any language.
//
// Every relative link must lead to a file or folder, and to a heading if it names one.
package doctest
