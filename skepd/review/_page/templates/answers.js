"use strict";

/** The reviewer's answers, kept in the browser one entry per row so that two tabs cannot clash. */
class Answers {
  constructor(settings, keys, onStorageFailure) {
    this.settings = settings;
    this.keys = keys;
    this.onStorageFailure = onStorageFailure;
    this.byKey = new Map();
    this.history = [];
    this.load();
  }

  load() {
    const known = new Set([...this.settings.classes, this.settings.notSure]);
    for (const key of this.keys) {
      const answer = this.recall(key);
      if (known.has(answer)) this.byKey.set(key, answer);
      else this.byKey.delete(key);
    }
    const onPage = new Set(this.keys);
    this.history = (this.recall("history") ?? []).filter((step) =>
      step.every(([key]) => onPage.has(key)),
    );
  }

  recall(name) {
    try {
      return JSON.parse(localStorage.getItem(`${this.settings.storage}/${name}`));
    } catch {
      this.onStorageFailure();
      return null;
    }
  }

  remember(name, value) {
    try {
      if (value === null) localStorage.removeItem(`${this.settings.storage}/${name}`);
      else localStorage.setItem(`${this.settings.storage}/${name}`, JSON.stringify(value));
    } catch {
      this.onStorageFailure();
    }
  }

  get(key) {
    return this.byKey.get(key) ?? null;
  }

  /** Give these rows an answer, or null for none, as one step that can be undone. */
  set(keys, answer) {
    this.history = [...this.history.slice(-999), keys.map((key) => [key, this.get(key)])];
    this.apply(keys.map((key) => [key, answer]));
  }

  /** Returns the key of the row that was restored. */
  undo() {
    const step = this.history.pop();
    if (step) this.apply(step);
    return step?.[0][0];
  }

  apply(step) {
    for (const [key, answer] of step) {
      if (answer === null) this.byKey.delete(key);
      else this.byKey.set(key, answer);
      this.remember(key, answer);
    }
    this.remember("history", this.history);
  }

  /** `cellsOf` gives the cells that stand before a row's answer. */
  toCsv(cellsOf) {
    const { header, classes, classCells, notSure } = this.settings;
    const lines = this.keys
      .filter((key) => this.byKey.has(key))
      .map((key) => [...cellsOf(key), classCells[classes.indexOf(this.get(key))] ?? notSure, key]);
    const quoted = (cell) => `"${cell.replaceAll('"', '""')}"`;
    return "\ufeff" + [header, ...lines].map((line) => line.map(quoted).join(",") + "\r\n").join("");
  }
}
