/* The browser's storage. Chromium gives all local files one, so each file keeps to its own part. */

const STORAGE = "skepd-2/";
const OWN_STORAGE = `${STORAGE}${encodeURIComponent(location.pathname)}/`;

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** Without storage the page still works, and says that it forgets. */
function usingStorage(action) {
  try {
    return action(localStorage);
  } catch {
    byId("unsaved").hidden = false;
    return null;
  }
}

function recall(name, part = OWN_STORAGE) {
  return parsed(usingStorage((storage) => storage.getItem(part + name)));
}

/** Every value whose name starts so, by the rest of its name. */
function recallAll(start) {
  const names = usingStorage(Object.keys)?.filter((name) => name.startsWith(start)) ?? [];
  const entries = names.map((name) => [name.slice(start.length), recall(name, "")]);
  return new Map(entries.filter(([, value]) => value !== null));
}

function remember(name, value) {
  usingStorage((storage) => {
    if (value === null) storage.removeItem(OWN_STORAGE + name);
    else storage.setItem(OWN_STORAGE + name, JSON.stringify(value));
  });
}
