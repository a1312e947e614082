// Writes vercel.json with the Vercel AI SDK's own functions and a mock model:
//   npm install ai@6 zod && node vercel.mjs > vercel.json
import { generateText, readUIMessageStream, simulateReadableStream, stepCountIs, streamText, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { z } from "zod";

const usage = {
  inputTokens: { total: 15, noCache: 10, cacheRead: 5, cacheWrite: 0 },
  outputTokens: { total: 6, text: 6, reasoning: 0 },
};
const replies = [
  [
    { type: "reasoning", text: "Maybe Lyon?" },
    { type: "text", text: "Let me look." },
    { type: "tool-call", toolCallId: "c1", toolName: "locate", input: '{"orderId":7}' },
  ],
  [{ type: "text", text: "It is in Lille." }],
];
const finish = (step) => ({ finishReason: { unified: step ? "stop" : "tool-calls" }, usage });
const streamed = (part) =>
  part.text
    ? [
        { type: `${part.type}-start`, id: part.type },
        ...part.text.match(/.{1,6}/g).map((delta) => ({ type: `${part.type}-delta`, id: part.type, delta })),
        { type: `${part.type}-end`, id: part.type },
      ]
    : [part];

function options(execute = async () => "depot 3") {
  let step = 0;
  const model = new MockLanguageModelV3({
    doGenerate: async () => ({ content: replies[step], ...finish(step++), warnings: [] }),
    doStream: async () => {
      const chunks = [...replies[step].flatMap(streamed), { type: "finish", ...finish(step++) }];
      return { stream: simulateReadableStream({ chunks }) };
    },
  });
  const locate = tool({ inputSchema: z.object({ orderId: z.number() }), execute });
  return { model, tools: { locate }, prompt: "Where is order 7?", stopWhen: stepCountIs(2) };
}

async function all(stream) {
  const values = [];
  for await (const value of stream) values.push(value);
  return values;
}

async function forms(execute) {
  const result = await generateText(options(execute));
  const ui = () => streamText(options(execute)).toUIMessageStream();
  return {
    result,
    model_messages: result.response.messages,
    full_stream: await all(streamText(options(execute)).fullStream),
    ui_stream: await all(ui()),
    ui_message: (await all(readUIMessageStream({ stream: ui() }))).at(-1),
  };
}

const failing = async () => {
  throw new Error("depot 3");
};
console.log(JSON.stringify({ ok: await forms(), failing: await forms(failing) }));
