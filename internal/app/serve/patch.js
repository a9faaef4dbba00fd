// Brings the page up to date with a fresh copy, and keeps the reader's place:
// what is selected stays as it is, and what is being read stays where it is.
"use strict";

// postponed says that a patch left something stale because it was selected.
let postponed = false;

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
}

// patch makes a node like its fresh counterpart, less the attributes that the reader sets.
function patch(node, fresh) {
  if (node.isEqualNode(fresh) || node.classList?.contains("copy")) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (isSelected(node)) postponed = true;
    else node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open" && name !== "hidden") node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  arrange(node, pairChildren(node, fresh));
}

// pairChildren returns the children that parent should have. It reuses the old
// one with the same id or, where there is no id, the next one of the same tag.
function pairChildren(parent, fresh) {
  const keyOf = (child) => (child.id ? "id " + child.id : child.nodeName);
  const old = Map.groupBy(parent.childNodes, keyOf);
  return [...fresh.childNodes].map((child) => {
    const match = old.get(keyOf(child))?.shift();
    if (match) patch(match, child);
    return match ?? child;
  });
}

// arrange gives parent these children. Moving a node would end its selection, so the others move around one that is selected.
function arrange(parent, wanted) {
  const keep = new Set(wanted);
  const selected = new Set([...parent.childNodes].filter(isSelected));
  for (const child of [...parent.childNodes].filter((child) => !keep.has(child))) {
    if (selected.has(child)) postponed = true;
    else child.remove();
  }
  let next = parent.firstChild;
  for (const child of wanted) {
    while (next && !keep.has(next)) next = next.nextSibling;
    if (child === next || selected.has(child)) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function inView(elements) {
  return elements
    .filter(Boolean)
    .map((element) => ({ element, box: element.getBoundingClientRect() }))
    .filter(({ box }) => box.height > 0 && box.bottom > 0 && box.top < innerHeight);
}

// readingPlaces returns what the reader has in hand, or else all that is in view.
// At the top of the page the latter is nothing, so that news comes into view.
function readingPlaces() {
  const selection = getSelection();
  const start = selection.isCollapsed ? null : selection.getRangeAt(0).startContainer;
  const inHand = inView([start?.nodeType === Node.TEXT_NODE ? start.parentElement : start, document.querySelector("main .command:hover")]);
  if (inHand.length > 0 || scrollY === 0) return inHand.slice(0, 1);
  return inView([...document.querySelectorAll("main :is(article, details, tr)[id]")]);
}

// keepingPlace runs change, and scrolls so that it moves as little as it can under the reader's eyes.
function keepingPlace(change) {
  const places = readingPlaces();
  const focused = document.activeElement;
  change();
  // A row loses focus when a change of health moves it.
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  // The median leaves out the odd row that has gone elsewhere.
  const shifts = places
    .filter(({ element }) => element.isConnected)
    .map(({ element, box }) => element.getBoundingClientRect().top - box.top)
    .sort((a, b) => a - b);
  const shift = shifts[Math.floor(shifts.length / 2)];
  if (shift) scrollBy(0, shift);
}
