// Brings the page up to date with a fresh copy. Nothing moves under the reader:
// what would shift anything is held back until they ask for it.
"use strict";

// patch makes a node like its fresh counterpart, less the attributes that the reader sets.
function patch(node, fresh) {
  if (node.isEqualNode(fresh) || node.classList?.contains("copy")) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open" && name !== "hidden") node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  // Each child is paired with the old one of the same id or, where there is no id, the next of the same tag.
  const keyOf = (child) => (child.id ? "id " + child.id : child.nodeName);
  const old = Map.groupBy(node.childNodes, keyOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const match = old.get(keyOf(child))?.shift();
    if (match) patch(match, child);
    return match ?? child.cloneNode(true);
  });
  for (const unused of [...old.values()].flat()) unused.remove();
  wanted.forEach((child, at) => node.childNodes[at] !== child && node.insertBefore(child, node.childNodes[at] ?? null));
}

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
}

// patchInPlace patches an element if that moves nothing, and reports whether it is up to date.
function patchInPlace(element, fresh) {
  const current = fresh.cloneNode(true);
  for (const name of ["open", "hidden"]) current.toggleAttribute(name, element.hasAttribute(name));
  if (element.isEqualNode(current)) return true;
  if (isSelected(element)) return false;
  const [before, { height }] = [element.cloneNode(true), element.getBoundingClientRect()];
  patch(element, fresh);
  if (element.getBoundingClientRect().height === height) return true;
  patch(element, before);
  return false;
}

const pieces = "#overview, #notices, #timeline, .pattern, section > article, tr[id], #rows > details";

// patchQuietly does what it can without moving anything. It returns how many findings are held back, and whether anything is.
function patchQuietly(main, fresh) {
  const ids = (root) => [...root.querySelectorAll(pieces)].map((piece) => piece.id).join();
  let held = false;
  for (const piece of fresh.querySelectorAll(pieces)) {
    const shown = document.getElementById(piece.id);
    if (shown) held = !patchInPlace(shown, piece) || held;
    else if (piece.matches("details")) document.getElementById("no-match")?.before(piece.cloneNode(true)); // Nothing lies below the hosts.
  }
  const cards = (root) => new Set([...root.querySelectorAll("#rows article:not(.ok)")].map((card) => card.id));
  return { findings: [...cards(fresh)].filter((id) => !main.announced.has(id)).length, held: held || ids(main) !== ids(fresh) };
}

// patchAll shows all that is fresh.
function patchAll(main, fresh) {
  patch(main, fresh);
  main.announced = new Set([...main.querySelectorAll("#rows article")].map((card) => card.id));
}
