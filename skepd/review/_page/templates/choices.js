/* A row's buttons, and what they say of its answer. */

const hasButtons = !settings.scale && classes.length <= 10;
const digitOf = hasButtons ? assignDigits(classes) : new Map();

/** A class that is itself a digit gets that key, or pressing 1 could answer 0. */
function assignDigits(names) {
  const free = [..."1234567890"].filter((digit) => !names.includes(digit));
  return new Map(names.map((name) => [name, /^\d$/.test(name) ? name : free.shift()]));
}

/** Among the beats N, S and V, whoever presses S means that class and not the suggestion. */
const classNamed = (letter) => classes.find((name) => name.toLowerCase() === letter.toLowerCase());

function choice(answer, key, text = answer, className = "") {
  const kbd = element("kbd", { ariaHidden: "true", hidden: !key || key === text }, key);
  const made = element("button", { type: "button", value: answer, className }, kbd, element("bdi", {}, text));
  made.dataset.answer = answer;
  return made;
}

function classChoice(card, name) {
  const { given, offered, flagged } = card.dataset;
  const isGiven = name === given;
  const letter = isGiven ? "Y" : "S";
  const key = classNamed(letter) ? "" : letter;
  const made = choice(name, digitOf.get(name) ?? key);
  if (!isGiven && name !== offered) return made;
  const text = isGiven ? "label" : flagged === "1" || !given ? "suggested" : "runner-up";
  const tag = element("small", { ariaHidden: "true", className: isGiven ? "" : "hint" }, text);
  if (hasButtons && key) tag.append(element("kbd", {}, key));
  made.append(tag);
  made.classList.add("tagged");
  made.classList.toggle("given", isGiven);
  made.classList.toggle("hint", !isGiven && !hasButtons);
  if (isGiven) made.ariaDescription = "the label";
  return made;
}

function addChoices(card) {
  const { given, offered, turn } = card.dataset;
  const names = hasButtons ? classes : [...new Set([given, offered])].filter(Boolean);
  const erase = element("button", { type: "button", className: "erase" }, "Erase");
  const box = element(
    "div",
    { className: "choices", role: "group", ariaLabel: settings.scale ? "True value" : "True class" },
    ...names.map((name) => classChoice(card, name)),
    hasButtons ? "" : (settings.scale ? numberBox : picker)(card),
    choice(settings.notSure, "?", "Not sure", "unsure"),
    element("span", { className: "outcome" }, element("span", { className: "state" }), erase),
  );
  if (turn !== "0") card.prepend(element("span", { className: "turn" }, `${turn} of ${nBatch}`));
  card.append(box);
}

function stateOf(card, chosen) {
  if (chosen === null) return [];
  if (chosen === settings.notSure) return ["Not sure"];
  if (chosen === card.dataset.given) return ["Label confirmed"];
  return [card.dataset.given ? "Corrected to " : "Labelled as ", element("bdi", {}, chosen)];
}

function paintRow(card) {
  const chosen = answers.of(card);
  card.classList.toggle("answered", chosen !== null);
  card.querySelector(".state").replaceChildren(...stateOf(card, chosen));
  card.querySelector(".erase").hidden = chosen === null;
  for (const button of card.querySelectorAll("button[data-answer]")) {
    button.setAttribute("aria-pressed", chosen !== null && isSame(button.value, chosen));
  }
}
