import { forgetToken, request, storeToken, storedToken } from "./api.js";
import { h } from "./dom.js";
import { choice } from "./state.js";
import { alert, code } from "./widgets.js";

const UNKNOWN = "The access token is unknown or revoked.";

export function signInPage() {
  const [fault, setFault] = choice("sign-in fault", storedToken() && UNKNOWN);
  const onsubmit = async (event) => {
    event.preventDefault();
    const { token: field, remember } = event.target.elements;
    const token = field.value.trim();
    // Other characters cannot be sent in a header.
    if (!/^[!-~]+$/.test(token)) return setFault(UNKNOWN);
    try {
      await request("/dashboard/caller", { token });
    } catch (error) {
      return setFault(error.message);
    }
    forgetToken();
    storeToken(token, remember.checked);
    location.reload();
  };
  return h(
    "form.card.sign-in",
    { method: "post", onsubmit },
    h("h1", null, "Sign in"),
    h("label", { for: "token" }, "Access token"),
    h("input", {
      id: "token",
      type: "password",
      required: true,
      autofocus: true,
      autocomplete: "current-password",
    }),
    h(
      "label.check",
      null,
      h("input", { id: "remember", type: "checkbox" }),
      "Stay signed in on this device",
    ),
    fault && alert(fault),
    h("button.primary", { type: "submit" }, "Sign in"),
    h("p.note", null, "Whoever runs this server can make you one:"),
    code("nextbest token create NAME --role viewer"),
  );
}
