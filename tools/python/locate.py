"""Prints, as JSON, the files that this interpreter needs. Runs outside the sandbox."""

import json
import os
import site
import sys
import sysconfig

with open("/proc/self/maps") as maps:
    mapped = {line.split(None, 5)[-1].strip() for line in maps}
libraries = {os.path.dirname(path) for path in mapped if path.startswith("/") and ".so" in os.path.basename(path)}
# Extension modules of a conda environment link to libraries that are not loaded yet.
if os.path.isdir(os.path.join(sys.base_prefix, "conda-meta")):
    libraries.add(os.path.join(sys.base_prefix, "lib"))

# Not all of sys.path: an editable install puts a project's whole folder there.
modules = site.getsitepackages() + [
    sysconfig.get_path("stdlib"),
    os.path.join(sys.prefix, "pyvenv.cfg"),
] + [path for path in sys.path if path.endswith("lib-dynload")]
modules += (sysconfig.get_config_var("TZPATH") or "").split(os.pathsep)  # for zoneinfo

json.dump({
    "executable": sys.executable,
    "libraries": sorted(libraries),
    "modules": sorted({path for path in modules if os.path.exists(path)}),
}, sys.stdout)
