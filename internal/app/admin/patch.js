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

// readingPlaces lists what the reader may be looking at, the likeliest first. At
// the top of the page with nothing in hand it is empty, so that news comes into view.
function readingPlaces() {
  const selection = getSelection();
  const start = selection.isCollapsed ? null : selection.getRangeAt(0).startContainer;
  const places = [start?.nodeType === Node.TEXT_NODE ? start.parentElement : start, document.querySelector("main .command:hover")];
  if (scrollY > 0) places.push(document.querySelector("main :focus"), ...document.querySelectorAll("main :is(article, details, tr)[id]"));
  return places
    .filter(Boolean)
    .map((element) => ({ element, health: element.dataset.health, box: element.getBoundingClientRect() }))
    .filter(({ box }) => box.height > 0 && box.bottom > 0 && box.top < innerHeight);
}

// keepingPlace runs change, and scrolls so that it moves nothing under the reader's eyes.
function keepingPlace(change) {
  const places = readingPlaces();
  const focused = document.activeElement;
  change();
  // A row loses focus when a change of health moves it.
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  // Such a row has gone elsewhere, and the reader should not follow it.
  const place = places.find(({ element, health }) => element.isConnected && element.dataset.health === health);
  if (place) scrollBy(0, place.element.getBoundingClientRect().top - place.box.top);
}
