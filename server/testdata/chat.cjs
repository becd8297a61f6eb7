// Talks to the server through the official client, and prints what came back.
const { OpenAI } = require("openai");

const client = new OpenAI();
const ask = { model: "assistant", messages: [{ role: "developer", content: "Be brief." }, { role: "user", content: "hello" }] };
const codeOf = (failing) => failing.then(() => "no error", (error) => error.code ?? error.message);

async function streamed() {
  const { choices, usage } = await client.chat.completions.stream({ ...ask, stream_options: { include_usage: true } }).finalChatCompletion();
  return [choices[0].message.content, choices[0].finish_reason, usage.total_tokens];
}

(async () => console.log(JSON.stringify({
  models: (await client.models.list()).data.map((model) => model.id),
  whole: (await client.chat.completions.create(ask)).choices[0].message.content,
  streamed: await streamed(),
  broken: await codeOf(streamed()),
  unknown: await codeOf(client.chat.completions.create({ ...ask, model: "gpt" })),
  stranger: await codeOf(new OpenAI({ apiKey: "wrong" }).models.list()),
})))();
