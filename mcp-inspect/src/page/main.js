// Starts each part of the page.

import { follow, state } from "./backend.js";
import { startGuards } from "./guards.js";
import { startItem } from "./item.js";
import { startList } from "./list.js";
import { startPanels } from "./panels.js";
import { startQuestions } from "./questions.js";
import { showTrouble, startStatus } from "./status.js";

// A command that fails says so at the top of the page.
window.addEventListener("unhandledrejection", (event) => {
  showTrouble(state.status.why ?? String(event.reason));
  if (state.status.state !== "connected") event.preventDefault();
});

startGuards();
startStatus();
startList();
startItem();
startQuestions();
startPanels();
follow();
