/*
 * Making elements, and putting them on the page. Text from the fabric only ever becomes a text node or an attribute's
 * value. Elements have no listeners: one that can be clicked carries its change to the view, which input.js makes.
 */

const PAGE_OF_ROWS = 100;
const byId = id => document.getElementById(id);

function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (value !== undefined && value !== "") made.setAttribute(name, value);
  }
  made.append(...children.filter(Boolean));
  return made;
}

/* `attributes` may be just the classes. */
const element = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("strip").namespaceURI, tag), attributes, children);
const heading = text => element("h3", { "data-key": text.replace(/[\d,]+/g, "") }, text);
const titled = (title, children) => (children.length ? [heading(title), ...children] : []);
const note = text => text && element("p", "faint", text);

/* The key tells it from its siblings when the data change. */
function button(className, key, change, ...children) {
  return element(
    "button",
    { class: className, "data-key": key, "data-change": change && JSON.stringify(change) },
    ...children,
  );
}

/* One of a group, of which one is on. */
const choice = (key, text, isOn, change) => fill(button("", key, change, text), { "aria-pressed": String(isOn) }, []);

function row({ tone, title, tag, lines = [], change, isChosen, key = title }) {
  return button(
    joined(["row", tone, isChosen && "chosen", !change && "inert"], " "),
    key,
    change,
    element("span", "title", element("b", "", title), element("span", "tag", tag)),
    ...lines.filter(Boolean).map(line => element("span", "faint", line)),
  );
}

/* The first rows of the list of this name, at least `least` of them, and a button for more. */
function rows(name, items, makeRow, least = PAGE_OF_ROWS) {
  const shown = Math.max(view.rows[name] || 0, least);
  const made = items.slice(0, shown).map(makeRow);
  if (items.length <= shown) return made;
  const change = { rows: { ...view.rows, [name]: shown + PAGE_OF_ROWS } };
  return [...made, row({ title: `${digits(items.length - shown)} more…`, key: "more " + name, change })];
}

function update(old, wanted) {
  if (old.isEqualNode(wanted)) return;
  if (old.nodeType === Node.TEXT_NODE) {
    old.data = wanted.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) old.setAttribute(name, value);
  patch(old, [...wanted.childNodes]);
}

/* Gives a parent these children, keeping those that it has already: so the focus, the scroll and selected text stay. */
function patch(parent, children) {
  const keyOf = child => `${child.nodeName} ${child.dataset?.key}`;
  const spare = new Map();
  const focused = document.activeElement;
  for (const child of parent.childNodes) spare.set(keyOf(child), [...(spare.get(keyOf(child)) || []), child]);
  const next = children.filter(Boolean).map(wanted => {
    const old = spare.get(keyOf(wanted))?.shift();
    if (old) update(old, wanted);
    return old || wanted;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let at = parent.firstChild;
  for (const child of next) {
    if (child === at) at = at.nextSibling;
    else parent.insertBefore(child, at);
  }
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/* A pane starts at its top when it comes to show another subject. If the focused row goes, the pane takes the focus. */
function showPane(pane, subject, children) {
  const hadFocus = pane.contains(document.activeElement);
  pane.hidden = !children;
  patch(pane, children || []);
  if (pane.dataset.subject !== subject) pane.scrollTop = 0;
  pane.dataset.subject = subject;
  if (hadFocus && !(children && pane.contains(document.activeElement)))
    (children ? pane : byId("picture")).focus({ preventScroll: true });
}

const showText = (target, text) => patch(target, [document.createTextNode(text)]);
