/* Setting the page going. */

startFilters();
startList();
startAnswering();
startZoom();
startKeys();
offerLeftovers();
addEventListener("scroll", followScroll);
addEventListener("storage", ({ key }) => {
  if (!key?.startsWith(OWN_STORAGE)) return;
  answers.follow(key.slice(OWN_STORAGE.length));
  if (/\/(history|downloaded)$/.test(key)) paintAll();
});
addEventListener("beforeunload", (event) => {
  if (!byId("unsaved").hidden && nPending(answers.due())) event.preventDefault();
});
document.documentElement.classList.remove("loading");
restorePlace();
