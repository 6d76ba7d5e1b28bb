/* How far the reviewer is, what is not downloaded yet, and the end of the list. */

const isBatchLeft = () => cards.filter(SHOWS.batch).some(isOpen);
const nPending = (records) => records.filter((record) => answers.isPending(record)).length;

function paintProgress() {
  const [nDone, due] = [chosen.filter(isAnswered).length, answers.due()];
  const [nWaiting, nAside] = [nPending(due), nPending(answers.setAside())];
  byId("progress-text").textContent = `${count(nDone)} of ${count(chosen.length)} answered`;
  Object.assign(byId("progress"), { max: chosen.length || 1, value: nDone });
  byId("pending").textContent =
    (nWaiting && `${count(nWaiting)} not downloaded`) ||
    (nAside && `${count(nAside)} set aside`) ||
    (due.length ? "All downloaded" : "");
  byId("pending").classList.toggle("waiting", nWaiting + nAside > 0);
  byId("undo").disabled = !answers.history.length;
  byId("download").disabled = !due.length;
  byId("clear").disabled = !cards.some(isAnswered);
  byId("finish").hidden = !chosen.length || nDone < chosen.length;
  if (!byId("finish").hidden) paintFinish(nWaiting);
}

function paintFinish(nWaiting) {
  const isBatch = chosen.length === nBatch && chosen.every(SHOWS.batch);
  const part = isSplit() && !isNarrowed() ? "Your part of the batch is" : "These rows are";
  byId("finish-title").textContent = `${isBatch ? "The batch is" : part} done`;
  const owner = nBatch ? "whoever runs the audit" : "whoever keeps these data";
  byId("finish-text").textContent = nWaiting
    ? `Now download your answers, and send the file to ${owner}.`
    : `Your answers are downloaded. Send the file to ${owner}.`;
  const nLeft = (isBatchLeft() ? cards.filter(SHOWS.batch) : cards).filter(isOpen).length;
  byId("go-on").hidden = !nLeft;
  const where = nBatch ? ` ${isBatchLeft() ? "of" : "beyond"} the batch` : "";
  byId("go-on").textContent = `Go on with ${counted(nLeft, "more row")}${where}`;
}
