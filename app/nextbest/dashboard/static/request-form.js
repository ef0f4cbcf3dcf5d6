// One operation's request in the reference: a form that sends it, and the same as a curl command.

import { PREFIX, SERVER, address, send } from "./api.js";
import { h } from "./dom.js";
import { copyable, quoted } from "./shell.js";
import { choice } from "./state.js";
import { code, select } from "./widgets.js";

const MAX_REPLY_CHARACTERS = 50_000;
// Of the server of `Client.local`.
const LOCAL_KEY = PREFIX.match(/^\/(nbk_[\w-]+)$/)?.[1];

/** What the fields hold. They start with the examples, and the id of the last ask sent here. */
export function draftOf({ operationId, parameters = [], requestBody }) {
  const [edits, setEdits] = choice(`request of ${operationId}`, {});
  const examples = requestBody?.content["application/json"].examples ?? {};
  const example = edits.example ?? Object.keys(examples)[0];
  const initial = ({ name, examples }) =>
    Object.values(examples ?? {})[0]?.value ?? (name === "id" ? choice("ask id", "")[0] : "");
  const values = Object.fromEntries(parameters.map((each) => [each.name, initial(each)]));
  return {
    examples,
    example,
    values: { ...values, ...edits.values },
    body: requestBody && (edits.body ?? JSON.stringify(examples[example]?.value ?? {}, null, 2)),
    edit: (changes) => setEdits({ ...edits, ...changes }),
    setValue: (name, value) => setEdits({ ...edits, values: { ...edits.values, [name]: value } }),
  };
}

export const valueField = (draft, { name, required }) =>
  h("input", {
    required,
    "aria-label": name,
    value: draft.values[name],
    oninput: ({ target }) => draft.setValue(name, target.value),
  });

export function bodyEditor({ examples, example, body, edit }, type) {
  const options = Object.entries(examples).map(([key, { summary }]) => [key, summary]);
  const setExample = (key) => edit({ example: key, body: undefined });
  return [
    h(
      "div.tools",
      null,
      h("span", null, "Body: ", type),
      options.length > 1 && select("Example", options, example, setExample),
    ),
    h("textarea", {
      "aria-label": "Body",
      spellcheck: "false",
      rows: Math.min(16, body.split("\n").length + 1),
      value: body,
      oninput: ({ target }) => edit({ body: target.value }),
    }),
  ];
}

/** A part of the path that has no value stays as `{name}`. */
function requestOf({ method, path, parameters = [] }, { values, body }) {
  const given = (where) =>
    Object.fromEntries(
      parameters
        .filter((each) => each.in === where && values[each.name])
        .map(({ name }) => [name, values[name]]),
    );
  const filled = path.replace(/{(\w+)}/g, (gap, name) => encodeURIComponent(values[name]) || gap);
  return { url: address(filled, given("query")), method, body, headers: given("header") };
}

export function curlCommand(operation, draft, caller) {
  // Other users can read a program's arguments, so these reach curl through a pipe.
  const secrets = [
    caller.name && '"Authorization: Bearer $NEXTBEST_TOKEN"',
    LOCAL_KEY && quoted(`Nextbest-Key: ${LOCAL_KEY}`),
  ].filter(Boolean);
  const start = secrets.length
    ? `printf '%s\\n' ${secrets.join(" ")} |\n  curl -sS -H @-`
    : "curl -sS";
  const curl = ({ url, method, body, headers }) => {
    const sent = { ...headers, ...(body && { "Content-Type": "application/json" }) };
    const target = quoted((LOCAL_KEY ? location.origin : SERVER) + url).replace("{id}", `'"$id"'`);
    return [
      `${start} ${method === "GET" ? "" : `-X ${method} `}${target}`,
      ...Object.entries(sent).map(([name, value]) => `-H ${quoted(`${name}: ${value}`)}`),
      body && `--data-raw ${quoted(body.replace(/\n\s*/g, " "))}`,
    ]
      .filter(Boolean)
      .join(" \\\n  ");
  };
  const request = requestOf(operation, draft);
  if (!request.url.includes("{id}")) return copyable(curl(request));
  // Only an ask can give an id, which is the first field of its reply.
  const ask = curl({ method: "POST", url: request.url.replace(/s\/{id}.*/, "") });
  return copyable(`id=$(${ask} | cut -d '"' -f 4)\n${curl(request)}`);
}

export const replyText = (reply) =>
  typeof reply === "string" ? reply : JSON.stringify(reply, null, 2);

/** `onsubmit` for the form, and the `content` that sends it and shows the answer. */
export function sender(operation, draft) {
  const [reply, setReply] = choice(`reply of ${operation.operationId}`);
  const onsubmit = async (event) => {
    event.preventDefault();
    setReply({ status: "Waiting…" });
    setReply(await submit(operation, draft));
  };
  const content = [
    h(
      "div.answer",
      null,
      h("button.primary", { type: "submit" }, "Send"),
      h("output", null, reply?.status, reply?.location && h("code", null, reply.location)),
    ),
    reply?.text && h("div.reply", { key: "reply" }, code(reply.text)),
  ];
  return { onsubmit, content };
}

async function submit(operation, draft) {
  const { url, ...options } = requestOf(operation, draft);
  if (options.method === "DELETE" && !confirm(`Really delete ${url}?`)) return null;
  try {
    const response = await send(url, options);
    const text = await response.text();
    const isJson = text && response.headers.get("Content-Type")?.includes("json");
    const reply = isJson ? JSON.parse(text) : text;
    if (operation.operationId === "ask" && response.ok) choice("ask id")[1](reply.id);
    const [whole, location] = [replyText(reply), response.headers.get("Location")];
    return {
      status: `${response.status} ${response.statusText}`,
      location: location && `Location: ${new URL(location, response.url)}`,
      text:
        whole.length > MAX_REPLY_CHARACTERS ? `${whole.slice(0, MAX_REPLY_CHARACTERS)}…` : whole,
    };
  } catch (error) {
    return { status: error.message };
  }
}
