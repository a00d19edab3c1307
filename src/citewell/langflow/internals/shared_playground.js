// LangFlow keeps a visitor's messages for one tab, but knows the visitor by a cookie that outlives the tab.
// With an id for each tab, the server remembers only the turns that the visitor can see.
sessionStorage.citewell_visitor ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
const ownCookie = `client_id=${sessionStorage.citewell_visitor}`;
const cookies = Object.getOwnPropertyDescriptor(Document.prototype, "cookie");
Object.defineProperty(document, "cookie", {
  get: () => cookies.get.call(document).replace(/\bclient_id=[^;]*/, ownCookie),
  set: (cookie) => cookies.set.call(document, cookie),
});
const claimCookie = () => cookies.set.call(document, `${ownCookie}; Path=/; SameSite=Strict`);
const plainFetch = window.fetch;
window.fetch = (...request) => {
  claimCookie();
  return plainFetch(...request);
};
claimCookie();

// LangFlow offers to attach a file, refuses the upload, and then tries to log the visitor out.
const refuseFiles = (event) => {
  const source = event.dataTransfer ?? event.clipboardData ?? event.target;
  const asksForOne = event.type === "click" && event.target.type === "file";
  if (!asksForOne && !source.files?.length) return;
  event.preventDefault();
  if (event.type === "drop") event.target.dispatchEvent(new DragEvent("dragleave", { bubbles: true }));
  event.stopImmediatePropagation();
  const notice = document.createElement("p");
  notice.role = "alert";
  notice.textContent = "Visitors of a shared flow cannot attach files. Paste the text into your question.";
  notice.style.cssText = `position: fixed; top: 1rem; left: 50%; translate: -50%; z-index: 9999;
    padding: 0.75rem 1rem; border-radius: 0.5rem; background: #7f1d1d; color: white`;
  document.body.append(notice);
  setTimeout(() => notice.remove(), 8000);
};
for (const kind of ["click", "change", "drop", "paste"]) addEventListener(kind, refuseFiles, true);
