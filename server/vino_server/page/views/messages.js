// Dialogs and notices.

import { close, submit } from "../actions/dialogs.js";
import { h } from "../lib/dom.js";
import { dismiss, set, state } from "../state/state.js";
import { button, choice, iconButton, plain } from "./parts.js";

/** @import { Dialog } from "../state/types.js" */

export const notices = () =>
  h(
    "div.notices",
    { "aria-live": "polite" },
    state.notices.map((notice) =>
      h(
        notice.bad ? "div.notice.bad" : "div.notice",
        { key: notice.text, role: notice.bad ? "alert" : undefined },
        h("span", {}, notice.text),
        notice.undo &&
          button("Undo", () => {
            dismiss(notice);
            notice.undo?.();
          }),
        iconButton("cross", "Dismiss", () => dismiss(notice)),
      ),
    ),
  );

/** @param {Dialog} dialog */
export function dialogView(dialog) {
  const { title, text, code, table, action, danger, error, busy } = dialog;
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    submit(dialog);
  }
  return h(
    "dialog",
    {
      key: title,
      "aria-label": title,
      after: (element) => element.open || element.showModal(),
      oncancel: () => close(dialog),
    },
    h(
      "form",
      { onsubmit },
      h("h2", {}, title),
      text && h("p.quiet", {}, text),
      field(dialog),
      code && h("pre", {}, code),
      table &&
        h(
          "dl",
          {},
          table.flatMap(([term, meaning]) => [h("dt", {}, term), h("dd", {}, meaning)]),
        ),
      error && h("p.error", { role: "alert" }, error),
      h(
        "div.row.end",
        {},
        busy && h("span.working.quiet", {}, "Working…"),
        button(action && !code ? "Cancel" : "Close", () => close(dialog)),
        action && h(danger ? "button.danger" : "button.primary", { disabled: Boolean(busy) }, action),
      ),
    ),
  );
}

/** @param {Dialog} dialog */
function field(dialog) {
  const { field, value = "" } = dialog;
  if (!field) return null;
  const change = (/** @type {string} */ value) => set(dialog, { value });
  const control = field.options
    ? choice(field.label, plain(field.options), value, change)
    : h("input", {
        type: field.type ?? "text",
        value,
        autocomplete: "off",
        spellcheck: false,
        oninput: (event) => change(event.target.value),
        after: (element, isNew) => isNew && element.select(),
      });
  return h("label.stacked", {}, field.label, control);
}
