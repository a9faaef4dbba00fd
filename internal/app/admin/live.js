// Keeps the page current. The proxy renders it, so this only fetches it again
// and patches in what changed, which leaves focus, open rows and the filter alone.
"use strict";

const refreshEvery = 2000; // ms
const giveUpAfter = 10000; // ms

const byId = (id) => document.getElementById(id);
let paused = false;
let etag = "";

// patch makes a node like its fresh counterpart.
function patch(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.isEqualNode(fresh)) return;
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open" && name !== "hidden") node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, fresh);
}

// patchChildren pairs children by id where they have one, and else by position.
function patchChildren(parent, fresh) {
  const known = new Map([...parent.children].filter((child) => child.id).map((child) => [child.id, child]));
  const unnamed = [...parent.childNodes].filter((child) => !child.id);
  let position = 0;
  const wanted = [...fresh.childNodes].map((child) => {
    const old = child.id ? known.get(child.id) : unnamed[position++];
    if (old?.nodeName !== child.nodeName) return child;
    patch(old, child);
    return old;
  });
  const keep = new Set(wanted);
  for (const child of [...parent.childNodes]) {
    if (!keep.has(child)) child.remove();
  }
  let next = parent.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement;
  document.title = fresh.title;
  patch(document.querySelector("main"), fresh.querySelector("main"));
  filter();
  // A row loses focus when a change of health moves it.
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

function filter() {
  if (!byId("filter")) return;
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  let matches = 0;
  for (const row of document.querySelectorAll("#rows > details")) {
    const text = words.length ? row.textContent.toLowerCase() : "";
    row.hidden = !words.every((word) => text.includes(word));
    if (!row.hidden) matches++;
  }
  byId("no-match").hidden = matches > 0;
}

function showState() {
  const [label, tone] = paused ? ["Paused", "suspect"] : byId("gone").hidden ? ["Live", "healed"] : ["Offline", "failed"];
  Object.assign(byId("pause"), { textContent: label, className: tone, title: paused ? "Resume updates" : "Pause updates", hidden: false });
}

async function refresh() {
  try {
    const reply = await fetch(location.pathname, { headers: etag ? { "If-None-Match": etag } : {}, signal: AbortSignal.timeout(giveUpAfter) });
    if (reply.status !== 304) {
      if (!reply.ok) throw new Error(reply.statusText);
      show(await reply.text());
      etag = reply.headers.get("ETag");
    }
    byId("gone").hidden = true;
  } catch {
    byId("gone").hidden = false;
  }
  showState();
}

async function loop() {
  if (!paused && !document.hidden) await refresh();
  setTimeout(loop, refreshEvery);
}

byId("pause").addEventListener("click", () => {
  paused = !paused;
  showState();
});
document.addEventListener("input", filter);
document.addEventListener("keydown", (event) => {
  const box = byId("filter");
  if (event.key === "/" && box && event.target !== box && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    box.focus();
  }
});
showState();
setTimeout(loop, refreshEvery);
