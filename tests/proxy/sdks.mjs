// Say each text through one of the official SDKs. The reply to `ask` replaces all but the last turn.
import assert from "node:assert";
import { json } from "node:stream/consumers";
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";

const { api, url, streams, texts, ask } = await json(process.stdin);
const apiKey = "sk-test", model = "m", system = "You keep the library's catalogue.";
const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 });
const anthropic = new Anthropic({ baseURL: url, apiKey, maxRetries: 0 });
const google = new GoogleGenAI({ apiKey, httpOptions: { baseUrl: url } });

const say = {
  async chat(turns) {
    const body = { model, messages: [{ role: "system", content: system }, ...turns] };
    const { completions } = openai.chat;
    const made = await (streams ? completions.stream(body).finalChatCompletion() : completions.create(body));
    return made.choices[0].message.content;
  },
  async responses(input) {
    const body = { model, instructions: system, input };
    const made = await (streams ? openai.responses.stream(body).finalResponse() : openai.responses.create(body));
    return made.output[0].content[0].text;
  },
  async anthropic(messages) {
    const body = { model, max_tokens: 100, system, messages };
    const made = await (streams ? anthropic.messages.stream(body).finalMessage() : anthropic.messages.create(body));
    return made.content[0].text;
  },
  async gemini(turns) {
    const contents = turns.map(({ role, content }) => ({
      role: role === "user" ? role : "model",
      parts: [{ text: content }],
    }));
    const body = { model, contents, config: { systemInstruction: system } };
    if (!streams) return (await google.models.generateContent(body)).text;
    let text = "";
    for await (const chunk of await google.models.generateContentStream(body)) text += chunk.text;
    return text;
  },
}[api];

let turns = [];
for (const content of texts) {
  const reply = await say([...turns, { role: "user", content }]);
  assert.match(reply, /^(Counted \d+ letters|Summary .*)\.$/);
  turns = content === ask
    ? [{ role: "user", content: reply }, ...turns.slice(-2)]
    : [...turns, { role: "user", content }, { role: "assistant", content: reply }];
}
