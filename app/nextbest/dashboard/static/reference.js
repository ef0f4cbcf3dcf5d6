// The API's reference, from its OpenAPI document.

import { h } from "./dom.js";
import { read } from "./feeds.js";
import { linkTo } from "./links.js";
import { bodyEditor, curlCommand, draftOf, replyText, sender, valueField } from "./request-form.js";
import { badge, card, code, table, when } from "./widgets.js";

// In an order in which the examples work, one after the other. The rest follow under their tags.
const SECTIONS = {
  "Run a study": [
    "create_study",
    "ask",
    "read_ask",
    "report_progress",
    "renew_lease",
    "release_trial",
    "tell_trial",
    "tell_trials",
    "import_trials",
  ],
  "Read the answers": ["read_best", "read_plan", "read_insights", "predict"],
  "Look after studies": [
    "list_trials",
    "read_trial",
    "change_trial",
    "list_studies",
    "read_study",
    "change_study",
    "delete_study",
  ],
};
const ORDER = Object.values(SECTIONS).flat();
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

function sectionOf({ operationId, tags: [tag] }) {
  const listed = Object.keys(SECTIONS).find((title) => SECTIONS[title].includes(operationId));
  return listed ?? tag[0].toUpperCase() + tag.slice(1);
}

export function referencePage(caller) {
  const replies = read("replies", "/static/replies.json", "once").data ?? {};
  return when(read("openapi", "/openapi.json", "once"), ({ info, paths, components }) => {
    const rank = ({ operationId }) => ORDER.indexOf(operationId) + 1 || ORDER.length + 1;
    const operations = Object.entries(paths)
      .flatMap(([path, methods]) =>
        Object.entries(methods).map(([method, operation]) => ({
          ...operation,
          path,
          method: method.toUpperCase(),
        })),
      )
      .sort((one, other) => rank(one) - rank(other));
    const groups = [...new Set(operations.map(sectionOf))].map((title) =>
      card(
        { id: title.toLowerCase().replaceAll(" ", "-"), title, wide: true },
        operations
          .filter((each) => sectionOf(each) === title)
          .map((each) => operationView(each, replies[each.operationId], caller)),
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
    summaryOf(name, h("code", null, name)),
    description,
    fieldsTable(name, fields) || h("p", null, typeOf(schema)),
  );
}

/** The address then leads to what has been opened. */
const summaryOf = (id, ...content) => h("summary", { onclick: () => linkTo(id) }, content);

function operationView(operation, exampleReply, caller) {
  const { operationId: id, method, path, parameters = [], requestBody, responses } = operation;
  const draft = draftOf(operation);
  const { onsubmit, content } = sender(operation, draft);
  const typeIn = (media) => typeOf(Object.values(media)[0].schema);
  const replyColumns = [
    { title: "Status", cell: ([status]) => status },
    { title: "Body", cell: ([, reply]) => (reply.content ? typeIn(reply.content) : null) },
    { title: "Meaning", kind: "message", cell: ([, { description }]) => prose(description) },
  ];
  const values = { title: "Value", cell: (parameter) => valueField(draft, parameter) };
  return h(
    "details",
    { id },
    summaryOf(id, badge(method), h("code", null, path), h("span.faint", null, operation.summary)),
    h(
      "form.operation",
      { onsubmit },
      operation.description && h("p", null, prose(operation.description)),
      fieldsTable("Parameters", parameters, values),
      requestBody && bodyEditor(draft, typeIn(requestBody.content)),
      curlCommand(operation, draft, caller),
      content,
      table("Replies", replyColumns, Object.entries(responses)),
      exampleReply &&
        h("div.example", null, h("h3", null, "Example reply"), code(replyText(exampleReply))),
    ),
  );
}
