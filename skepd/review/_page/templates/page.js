/* What Python wrote into the page, and the means to add to it. */
"use strict";

const byId = (id) => document.getElementById(id);
const settings = JSON.parse(byId("settings").textContent);
const cards = [...byId("rows").children];
const nBatch = cards.filter((card) => card.dataset.turn !== "0").length;
const collator = new Intl.Collator(undefined, { numeric: true });
const classes = [...settings.classes].sort(collator.compare);

const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
/** For searching: without case or accents. */
const plain = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase().trim();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

let noticeTimer;
function notify(text) {
  byId("notice").textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => byId("notice").replaceChildren(), 3000);
}
