/* The reviewer's answers. _memory.py explains marks and witnesses.

A record holds all that its line of a download needs, so it outlives its row's place on the page.
Each is stored by itself, under its row's mark, so that two tabs cannot overwrite each other's. */

const MOST_UNDONE = 200;

const idIn = (markOrKey) => markOrKey.match(/[0-9a-f]{16}/)[0];
const contentIn = (mark) => mark.split("-")[2];
const cardWithId = new Map(cards.map((card) => [idIn(card.dataset.mark), card]));
const classCells = new Map(settings.classes.map((name, at) => [name, settings.classCells[at]]));
classCells.set(settings.notSure, settings.notSure);
const isValue = (answer) => Boolean(settings.scale) && Number.isFinite(Number(answer));
const isSame = (a, b) => a === b || (isValue(a) && Number(a) === Number(b));
const mayBeThousands = (text) => /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/.test(text);

/** What a download says for an answer, so that it reads in one way. Undefined if it is none. */
function cellOf(answer) {
  return isValue(answer) ? answer + (mayBeThousands(answer) ? "0" : "") : classCells.get(answer);
}

/** An answer that the audit has to this row may be a colleague's. Null stands for any answer. */
function isHandedIn({ mark, answer }) {
  const heard = settings.handedIn[idIn(mark)];
  return heard === null || Boolean(heard?.some((each) => isSame(each, answer)));
}

function recordOf({ mark, key, cells }, answer) {
  const { data, round } = settings;
  return { mark, key, answer, cells: [...JSON.parse(cells), cellOf(answer)], data, round };
}

class Answers {
  constructor(part) {
    this.part = part;
    this.records = recallAll(`${part}answer/`);
    this.sameData = new Map([[settings.data, true]]);
    this.loadNotes();
  }

  loadNotes() {
    this.downloaded = recall("downloaded", this.part) ?? {};
    const history = recall("history", this.part);
    this.history = history?.edition === settings.edition ? history.steps : [];
  }

  /** Takes over what another tab has stored under this name. */
  follow(name) {
    const mark = name.match(/^answer\/(.*)/)?.[1];
    if (!mark) return this.loadNotes();
    const record = recall(name);
    if (record) this.records.set(mark, record);
    else this.records.delete(mark);
  }

  isOfThisData({ data }) {
    if (!this.sameData.has(data)) {
      const ids = new Set(settings.witnesses.map(idIn));
      const theirs = recall(`data/${data}`, this.part)?.witnesses ?? [];
      const shared = theirs.filter((mark) => ids.has(idIn(mark)));
      const nSame = shared.filter((mark) => settings.witnesses.includes(mark)).length;
      this.sameData.set(data, nSame > 0.7 * shared.length);
    }
    return this.sameData.get(data);
  }

  /** Whether the record is about a row of this page's data, as that row is now. */
  fits(record) {
    if (!cellOf(record.answer)) return false;
    const card = cardWithId.get(idIn(record.mark))?.dataset;
    if (!card) return this.isOfThisData(record);
    if (card.mark === record.mark) return settings.showsContent || this.isOfThisData(record);
    const isMended = contentIn(card.mark) === contentIn(record.mark) && card.given === record.answer;
    return isMended && !this.records.has(card.mark) && this.isOfThisData(record);
  }

  /** The row's answer, or null. "Not sure" holds for its own round only. */
  of(card) {
    const record = this.records.get(card.dataset.mark);
    if (!record || !this.fits(record)) return null;
    return record.answer === settings.notSure && record.round !== settings.round ? null : record.answer;
  }

  isPending({ mark, key, answer }) {
    return this.downloaded[mark] !== `${key} ${answer}`;
  }

  /** What a download holds: all but the answers that have reached the audit already. */
  due() {
    const isDue = (record) => this.isPending(record) || !isHandedIn(record);
    return [...this.records.values()].filter((record) => this.fits(record) && isDue(record));
  }

  setAside() {
    return [...this.records.values()].filter((record) => !this.fits(record));
  }

  noteDownload(records) {
    for (const { mark, key, answer } of records) this.downloaded[mark] = `${key} ${answer}`;
    remember("downloaded", this.downloaded);
  }

  /** Give these rows an answer, or null for none, as one step that can be undone. */
  set(rows, answer) {
    const changed = rows.filter((card) => this.of(card) !== answer).map((card) => card.dataset);
    this.change(changed.map((row) => [row.mark, answer === null ? null : recordOf(row, answer)]));
  }

  change(step) {
    if (!step.length) return;
    const before = step.map(([mark]) => [mark, this.records.get(mark) ?? null]);
    this.history = [...this.history.slice(1 - MOST_UNDONE), before];
    this.apply(step);
  }

  /** Returns the row that was restored. */
  undo() {
    const step = this.history.pop();
    if (step) this.apply(step);
    return step && cardWithId.get(idIn(step[0][0]));
  }

  /** Returns a function that brings back the answers as they are now. */
  checkpoint() {
    const [records, history] = [new Map(this.records), [...this.history]];
    return () => {
      const marks = [...new Set([...records.keys(), ...this.records.keys()])];
      const changed = marks.filter((mark) => records.get(mark) !== this.records.get(mark));
      this.history = history;
      this.apply(changed.map((mark) => [mark, records.get(mark) ?? null]));
    };
  }

  apply(step) {
    remember(`data/${settings.data}`, { witnesses: settings.witnesses, header: settings.header });
    for (const [mark, record] of step) {
      if (record) this.records.set(mark, record);
      else this.records.delete(mark);
      remember(`answer/${mark}`, record);
    }
    remember("history", { edition: settings.edition, steps: this.history });
  }
}

const answers = new Answers(OWN_STORAGE);
const isAnswered = (card) => answers.of(card) !== null;
const isOpen = (card) => !isAnswered(card);
