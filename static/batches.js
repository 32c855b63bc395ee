// The upload form: drag and drop, and upload progress, which fetch() cannot report.

const form = document.getElementById("upload");
const dropZone = form.querySelector(".drop-zone");
const progressBar = form.querySelector("progress");
const errorNotice = form.querySelector("[role=alert]");

function renderState({ busy = false, message = "" }) {
  form.querySelector("button").disabled = busy;
  progressBar.hidden = !busy;
  errorNotice.hidden = !message;
  errorNotice.textContent = message;
}

dropZone.addEventListener("dragover", (event) => {
  event.preventDefault();
  dropZone.classList.add("drag-over");
});
dropZone.addEventListener("dragleave", () => dropZone.classList.remove("drag-over"));
dropZone.addEventListener("drop", (event) => {
  event.preventDefault();
  dropZone.classList.remove("drag-over");
  if (event.dataTransfer.files.length !== 1) return renderState({ message: "Drop one file, or a zip of several." });
  form.elements.file.files = event.dataTransfer.files;
  form.requestSubmit();
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (form.elements.file.files[0].size > Number(form.dataset.maxBytes)) {
    return renderState({ message: "The file is larger than 1 GB. Split it into smaller files." });
  }
  const request = new XMLHttpRequest();
  request.open("POST", form.action);
  request.responseType = "document";
  request.setRequestHeader("HX-Request", "true"); // An error response is then a short fragment.
  request.upload.onprogress = ({ loaded, total }) => {
    if (loaded < total) progressBar.value = loaded / total;
    else progressBar.removeAttribute("value");
  };
  request.onload = () => {
    renderState({ message: request.status < 400 ? "" : request.response?.body.textContent || `Refused (${request.status}).` });
    if (request.status < 400) location.assign(request.responseURL);
  };
  request.onerror = () => renderState({ message: "The upload was interrupted. Check the connection and try again." });
  renderState({ busy: true });
  request.send(new FormData(form));
});
