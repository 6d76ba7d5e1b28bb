/* A row's buttons, and what they say of its answer. */

const hasButtons = classes.length <= 10;
const digitOf = hasButtons ? assignDigits(classes) : new Map();

/** A class that is itself a digit gets that key, or pressing 1 could answer 0. */
function assignDigits(names) {
  const free = [..."1234567890"].filter((digit) => !names.includes(digit));
  return new Map(names.map((name) => [name, /^\d$/.test(name) ? name : free.shift()]));
}

function choice(answer, key, text = answer, className = "") {
  const kbd = element("kbd", { ariaHidden: "true", hidden: !key || key === text }, key);
  const made = element("button", { type: "button", value: answer, className }, kbd, element("bdi", {}, text));
  made.dataset.answer = answer;
  return made;
}

function classChoice(card, name) {
  const { given, offered, flagged } = card.dataset;
  const tag = (text, key, className) => {
    const kbd = hasButtons ? [" ", element("kbd", {}, key)] : [];
    return element("small", { ariaHidden: "true", className }, text, ...kbd);
  };
  const made = choice(name, digitOf.get(name) ?? (name === given ? "Y" : "S"));
  if (name === given) {
    made.classList.add("given");
    made.ariaDescription = "the label";
    made.append(tag("label", "Y", ""));
  } else if (name === offered) {
    made.classList.toggle("hint", !hasButtons);
    made.append(tag(flagged === "1" || !given ? "suggested" : "next likeliest", "S", "hint"));
  }
  return made;
}

function addChoices(card) {
  const { given, offered, turn } = card.dataset;
  const names = hasButtons ? classes : [...new Set([given, offered])].filter(Boolean);
  const erase = element("button", { type: "button", className: "erase" }, "Erase");
  const box = element(
    "div",
    { className: "choices", role: "group", ariaLabel: "True class" },
    ...names.map((name) => classChoice(card, name)),
    hasButtons ? "" : picker(card),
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
    button.setAttribute("aria-pressed", button.value === chosen);
  }
}
