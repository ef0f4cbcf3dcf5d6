// Addresses that lead to a part of a page.

let revealed;

/** The browser looks for what `#` names before the data for it has come, and opens nothing. */
export function revealTarget() {
  const target = location.hash !== revealed && document.getElementById(location.hash.slice(1));
  if (!target) return;
  revealed = location.hash;
  if (target.matches("details")) target.open = true;
  target.scrollIntoView();
}

/** Puts what the user is already looking at into the address. */
export function linkTo(id) {
  revealed = `#${id}`;
  history.replaceState(null, "", revealed);
}

addEventListener("hashchange", revealTarget);
