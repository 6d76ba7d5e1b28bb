/* A row's image, as large as the screen. */

function enlarge(image) {
  if (!image) return;
  const { alt, className } = image;
  byId("zoom").replaceChildren(element("img", { src: image.dataset.large || image.src, alt, className }));
  byId("zoom").showModal();
}

function startZoom() {
  byId("zooming").hidden = !cards.some((card) => card.querySelector("img"));
  byId("zoom").onclick = () => byId("zoom").close();
}
