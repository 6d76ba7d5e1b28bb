/* The box in which a measurement is typed. _values.py reads a sheet's answers by the same rule. */

const PLAIN_NUMBER = /^[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?$/i;
const GROUPED = [
  [/^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/, ","],
  [/^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$/, "."],
];

/** Returns the value as a text, or else what is wrong with it. */
function valueMeant(typed, given) {
  const text = plain(typed).replace(/[$€£¥] ?| ?[$€£¥%]$|[ '](?=\d{3}(?!\d))/g, "").replace("\u2212", "-");
  const mark = GROUPED.find(([pattern]) => pattern.test(text))?.[1];
  const digits = PLAIN_NUMBER.test(text) ? text : mark && text.replaceAll(mark, "");
  const value = digits ? Number(digits.replace(",", ".")) : NaN;
  if (!Number.isFinite(value) || /\d[⁰¹²³⁴-⁹]/.test(typed)) return { fault: "Type a number, such as 12.5 or 12,5." };
  if (given && value === Number(given)) return { value: given };
  if (typed.includes("%") && (settings.scale.limit <= 10 || Math.abs(value) > settings.scale.limit)) {
    return { fault: `${typed} may be on another scale than the labels. Type it as they are, without %.` };
  }
  if (mayBeThousands(text)) {
    const whole = text.replace(mark, "");
    const signs = [settings.scale.has_thousandths, Math.abs(whole) > settings.scale.limit];
    if (!signs[mark === "." ? "some" : "every"](Boolean)) {
      return { fault: `${text} can be read in two ways. Type ${whole}, or ${text}0 for the fraction.` };
    }
  }
  return { value: String(value) };
}

function numberBox(card) {
  const name = card.dataset.given ? "Another value" : "The value";
  const field = element("input", { placeholder: name, ariaLabel: name, autocomplete: "off" });
  field.onfocus = () => choose(card);
  field.onkeydown = ({ key }) => {
    if (key !== "Escape") return;
    field.value = "";
    goTo(card);
  };
  const onsubmit = (event) => {
    event.preventDefault();
    const { value, fault } = valueMeant(field.value, card.dataset.given);
    field.ariaInvalid = Boolean(fault);
    if (fault) return field.select(), notify(fault);
    field.value = "";
    goTo(answer(card, value));
  };
  return element("form", { className: "picker", onsubmit }, field, element("button", {}, "Save"));
}
