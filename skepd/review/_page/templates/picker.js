/* The box in which one of many classes is found by any part of its name. */

const options = element("ul", { id: "classes", role: "listbox", ariaLabel: "Classes", tabIndex: -1 });
// The box keeps the focus, or the list would close before a click on it lands.
options.onmousedown = (event) => event.preventDefault();
const plainNames = new Map(classes.map((name) => [name, plain(name)]));

/** The classes that have every typed word, the best first, and whether one of them is meant. */
function classesLike(text) {
  const query = plain(text);
  const words = query.split(/\s+/);
  // "stage 1" is all that can be typed for it, though "stage 12" has those letters too.
  const hasNumber = (bare) => /\d$/.test(query) && ` ${bare} `.includes(` ${query} `);
  const rank = (name, bare = plainNames.get(name)) =>
    [name === text.trim(), bare === query, hasNumber(bare), bare.startsWith(query), true].indexOf(true);
  const found = classes.filter((name) => words.every((word) => plainNames.get(name).includes(word)));
  found.sort((a, b) => rank(a) - rank(b));
  const [best, second] = found.slice(0, 2).map((name) => rank(name));
  return { found, isClear: found.length === 1 || best < Math.min(second, 3) };
}

function highlight(field, option) {
  options.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  field.setAttribute("aria-activedescendant", option?.id ?? "");
  option?.setAttribute("aria-selected", true);
  option?.scrollIntoView({ block: "nearest" });
}

function listOptions(field) {
  const { found, isClear } = classesLike(field.value);
  const option = (name, at) => {
    const made = element("li", { id: `class-${at}`, role: "option" }, element("bdi", {}, name));
    made.dataset.answer = name;
    return made;
  };
  options.replaceChildren(...found.map(option));
  field.after(options);
  field.ariaExpanded = true;
  options.scrollIntoView({ block: "nearest" });
  highlight(field, isClear ? options.firstChild : null);
}

function onPickerKey(event, card) {
  const [field, chosen] = [event.target, options.querySelector("[aria-selected]")];
  if (event.isComposing) return;
  if (event.key === "ArrowDown") highlight(field, chosen?.nextSibling ?? options.firstChild);
  else if (event.key === "ArrowUp") highlight(field, chosen?.previousSibling ?? options.lastChild);
  else if (event.key === "Escape") goTo(card);
  else if (event.key !== "Enter") return;
  else if (chosen) goTo(answer(card, chosen.dataset.answer));
  else if (options.firstChild) notify("Several classes fit. Type more, or choose one from the list.");
  event.preventDefault();
  event.stopPropagation();
}

function picker(card) {
  const name = card.dataset.given ? "Another class" : "Find a class";
  const field = element("input", {
    placeholder: name,
    ariaLabel: name,
    role: "combobox",
    ariaExpanded: false,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: false,
    oninput: () => listOptions(field),
    onkeydown: (event) => onPickerKey(event, card),
    onfocus: () => {
      choose(card);
      listOptions(field);
    },
    onblur: () => {
      Object.assign(field, { value: "", ariaExpanded: false });
      options.remove();
    },
  });
  field.setAttribute("aria-controls", options.id);
  return element("div", { className: "picker" }, field);
}

function openPicker(text) {
  const field = current?.querySelector(".picker input");
  if (!field) return;
  goTo(current, { staysIfReadable: true });
  field.value = text;
  field.focus();
}
