// The API's reference, from its OpenAPI document, with a form to send each request.

import { address, send } from "./api.js";
import { h } from "./dom.js";
import { read } from "./feeds.js";
import { choice } from "./state.js";
import { badge, card, code, select, table, when } from "./widgets.js";

const MAX_REPLY_CHARACTERS = 50_000;
const BOUNDS = {
  default: "default",
  minimum: "from",
  exclusiveMinimum: "above",
  maximum: "up to",
  exclusiveMaximum: "below",
  maxLength: "length up to",
  maxItems: "length up to",
  maxProperties: "size up to",
};

export function referencePage() {
  return when(read("openapi", "/openapi.json", "once"), ({ info, paths, components }) => {
    const operations = Object.entries(paths).flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, operation]) => ({
        ...operation,
        path,
        method: method.toUpperCase(),
      })),
    );
    const groups = [...new Set(operations.map(({ tags }) => tags[0]))].map((tag) =>
      card(
        { id: `tag-${tag}`, title: tag[0].toUpperCase() + tag.slice(1), wide: true },
        operations.filter(({ tags }) => tags[0] === tag).map(operationView),
      ),
    );
    const heading = h(
      "div",
      null,
      h("h1", null, "API reference", badge(info.version)),
      h("p.note", null, prose(info.description)),
    );
    return [
      h("div.heading", null, heading, h("code", null, "GET /openapi.json")),
      h(
        "div.cards",
        null,
        groups,
        card(
          { id: "schemas", title: "Schemas", wide: true },
          Object.entries(components.schemas).map(schemaView),
        ),
      ),
    ];
  });
}

/** Docstrings mark `code` and **emphasis**, and nothing else. */
function prose(text = "") {
  return text.split(/(`[^`]+`|\*\*[^*]+\*\*)/).map((part, place) => {
    if (place % 2 === 0) return part;
    return part[0] === "`" ? h("code", null, part.slice(1, -1)) : h("b", null, part.slice(2, -2));
  });
}

function typeOf(schema) {
  if (schema.$ref) {
    const name = schema.$ref.split("/").at(-1);
    const onclick = () => (document.getElementById(name).open = true);
    return h("a", { href: `#${name}`, onclick }, name);
  }
  const options = schema.anyOf ?? schema.oneOf ?? schema.enum?.map((value) => ({ const: value }));
  if (options) return options.map((option, place) => [place > 0 && " | ", typeOf(option)]);
  if ("const" in schema) return JSON.stringify(schema.const);
  if (schema.items) return ["list of ", typeOf(schema.items)];
  if (typeof schema.additionalProperties === "object")
    return ["name to ", typeOf(schema.additionalProperties)];
  return [schema.type ?? "any"].flat().join(" | ");
}

function boundsOf(schema) {
  const all = Object.assign({}, ...(schema.anyOf ?? []), schema);
  const stated = Object.keys(BOUNDS).filter((keyword) => all[keyword] != null);
  return stated.map((keyword) => `${BOUNDS[keyword]} ${JSON.stringify(all[keyword])}`).join(", ");
}

function fieldsTable(label, fields, ...more) {
  const columns = [
    {
      title: "Name",
      cell: (field) => [h("code", null, field.name), field.required && badge("required", "warn")],
    },
    {
      title: "Type",
      kind: "message",
      cell: ({ schema }) => [typeOf(schema), h("small", null, boundsOf(schema))],
    },
    {
      title: "Meaning",
      kind: "message",
      cell: (field) => prose(field.description ?? field.schema.description),
    },
  ];
  return fields.length > 0 && table(label, [...columns, ...more], fields);
}

function schemaView([name, schema]) {
  const fields = Object.entries(schema.properties ?? {}).map(([field, inner]) => ({
    name: field,
    schema: inner,
    required: schema.required?.includes(field),
  }));
  const description = schema.description && h("p", null, prose(schema.description));
  return h(
    "details",
    { id: name },
    h("summary", null, h("code", null, name)),
    description,
    fieldsTable(name, fields) || h("p", null, typeOf(schema)),
  );
}

function operationView(operation) {
  const { operationId: id, method, path, parameters = [], responses } = operation;
  const [reply, setReply] = choice(`reply of ${id}`);
  const onsubmit = async (event) => {
    event.preventDefault();
    setReply({ status: "Waiting…", text: "" });
    setReply(await submit(operation, new FormData(event.target)));
  };
  const input = ({ name, required, examples }) =>
    h("input", {
      name,
      required,
      "aria-label": name,
      value: Object.values(examples ?? {})[0]?.value ?? "",
    });
  const replyColumns = [
    { title: "Status", cell: ([status]) => status },
    {
      title: "Body",
      cell: ([, { content }]) => (content ? typeOf(Object.values(content)[0].schema) : null),
    },
    { title: "Meaning", kind: "message", cell: ([, { description }]) => prose(description) },
  ];
  return h(
    "details",
    { id },
    h(
      "summary",
      null,
      badge(method),
      h("code", null, path),
      h("span.faint", null, operation.summary),
    ),
    h(
      "form.operation",
      { onsubmit },
      operation.description && h("p", null, prose(operation.description)),
      fieldsTable("Parameters", parameters, { title: "Value", cell: input }),
      operation.requestBody && bodyEditor(id, operation.requestBody.content["application/json"]),
      h(
        "div.answer",
        null,
        h("button.primary", { type: "submit" }, "Send"),
        h("output", null, reply?.status),
      ),
      reply?.text && code(reply.text),
      table("Replies", replyColumns, Object.entries(responses)),
    ),
  );
}

function bodyEditor(id, { schema, examples = {} }) {
  const options = Object.entries(examples).map(([key, { summary }]) => [key, summary]);
  const [example, setExample] = choice(`example of ${id}`, options[0]?.[0]);
  const value = JSON.stringify(examples[example]?.value ?? {}, null, 2);
  return [
    h(
      "div.tools",
      null,
      h("span", null, "Body: ", typeOf(schema)),
      options.length > 1 && select("Example", options, example, setExample),
    ),
    h("textarea", {
      name: "body",
      "aria-label": "Body",
      spellcheck: "false",
      rows: Math.min(16, value.split("\n").length + 1),
      value,
    }),
  ];
}

async function submit({ method, path, parameters = [] }, form) {
  const given = (where) =>
    Object.fromEntries(
      parameters
        .filter((each) => each.in === where && form.get(each.name))
        .map(({ name }) => [name, form.get(name)]),
    );
  const url = address(
    path.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(form.get(name))),
    given("query"),
  );
  if (method === "DELETE" && !confirm(`Really delete ${url}?`)) return null;
  try {
    const response = await send(url, { method, body: form.get("body"), headers: given("header") });
    const text = await response.text();
    const isJson = text && response.headers.get("Content-Type")?.includes("json");
    const whole = isJson ? JSON.stringify(JSON.parse(text), null, 2) : text;
    return {
      status: `${response.status} ${response.statusText}`,
      text:
        whole.length > MAX_REPLY_CHARACTERS ? `${whole.slice(0, MAX_REPLY_CHARACTERS)}…` : whole,
    };
  } catch (error) {
    return { status: error.message, text: "" };
  }
}
