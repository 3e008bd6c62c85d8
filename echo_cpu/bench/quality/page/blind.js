"use strict";

const byId = (id) => document.getElementById(id);
const players = [byId("a"), byId("b")];
const voteButtons = document.querySelectorAll("[data-vote]");
const STORAGE_PREFIX = "echo-cpu-votes-1:"; // with the version of what is stored

// Each contest is one variant against the first of its section, over all prompts.
const contests = [];
for (const section of document.querySelectorAll("section")) {
  const articles = [...section.querySelectorAll("article")];
  const [against, ...rivals] = [...articles[0].querySelectorAll("figure")].map((figure) => figure.dataset.label);
  rivals.forEach((rival, index) => {
    const pairs = articles.map((article) => {
      const clips = article.querySelectorAll("figure");
      return { text: article.querySelector(".text").textContent, against: clips[0], rival: clips[index + 1] };
    });
    // Votes belong to these very clips, so they outlive a rerun that adds a preset and never pass to other clips.
    const clipKeys = pairs.map((pair) => pair.against.dataset.key + pair.rival.dataset.key);
    const key = STORAGE_PREFIX + [against, rival, ...clipKeys].join();
    contests.push({ against, rival, pairs, key, test: stored(key) });
    byId("rival").add(new Option(`${rival}, ${section.dataset.title.toLowerCase()}`));
  });
}

let contest;
const heard = new Set(); // the players that have played since the pair was shown

function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function store() {
  try {
    localStorage.setItem(contest.key, JSON.stringify(contest.test));
  } catch {
    byId("unkept").hidden = false;
  }
}

function shuffled(items) {
  return items.map((item) => [Math.random(), item]).sort((a, b) => a[0] - b[0]).map(([, item]) => item);
}

function pauseAll(except) {
  for (const audio of document.querySelectorAll("audio")) if (audio !== except) audio.pause();
}

function newTest() {
  const trials = contest.pairs.map((_, pair) => ({ pair, sides: shuffled(["against", "rival"]) }));
  return { trials: shuffled(trials), votes: [], revealed: false };
}

// The address says which contest is open, so that a reload and the browser's Back button both keep the place.
function showAddressed() {
  const number = Number(location.hash.match(/^#blind-(\d+)$/)?.[1]);
  contest = contests[number - 1];
  pauseAll();
  byId("blind").hidden = !contest;
  byId("report").hidden = Boolean(contest);
  byId("open-blind").hidden = Boolean(contest) || contests.length === 0;
  if (!contest) return;
  byId("rival").selectedIndex = number - 1;
  contest.test ??= newTest();
  show();
  byId("blind").scrollIntoView();
}

function show() {
  const { trials, votes, revealed } = contest.test;
  const trial = !revealed && trials[votes.length];
  pauseAll();
  heard.clear();
  allowVotes();
  byId("trial").hidden = byId("finish").hidden = !trial;
  byId("finish").disabled = byId("restart").disabled = votes.length === 0;
  byId("outcome").textContent = trial ? "" : outcome(votes);
  if (!trial) return;
  const pair = contest.pairs[trial.pair];
  players.forEach((player, index) => (player.src = pair[trial.sides[index]].querySelector("audio").src));
  byId("text").textContent = pair.text;
  byId("count").textContent = `Pair ${votes.length + 1} of ${trials.length}`;
}

function allowVotes() {
  for (const button of voteButtons) button.disabled = heard.size < players.length;
}

function change(fields) {
  Object.assign(contest.test, fields);
  store();
  show();
}

// Two-sided: how often tossing a coin would split the votes at least this unevenly.
function signTest(wins, losses) {
  const total = wins + losses;
  let term = 0.5 ** total;
  let sum = 0;
  for (let k = 0; k <= Math.min(wins, losses); k++) {
    sum += term;
    term *= (total - k) / (k + 1);
  }
  return Math.min(1, 2 * sum);
}

function outcome(votes) {
  const [against, rival, tie] = ["against", "rival", "tie"].map((side) => votes.filter((vote) => vote === side).length);
  const p = signTest(against, rival);
  return (
    `Votes: ${contest.against} ${against}, ${contest.rival} ${rival}, no difference ${tie}. ` +
    (p < 0.05 ? `You prefer ${against > rival ? contest.against : contest.rival}` : "That could be chance") +
    ` (sign test, p ${p < 0.001 ? "< 0.001" : `= ${p.toFixed(3)}`}).`
  );
}

for (const button of voteButtons) {
  button.addEventListener("click", () => {
    const { trials, votes } = contest.test;
    change({ votes: [...votes, trials[votes.length].sides[button.dataset.vote] ?? "tie"] });
    players[0].focus();
  });
}
for (const player of players) {
  player.addEventListener("playing", () => {
    heard.add(player);
    allowVotes();
  });
}
const openChosen = () => (location.hash = `blind-${byId("rival").selectedIndex + 1}`);
byId("open-blind").addEventListener("click", openChosen);
byId("rival").addEventListener("change", openChosen);
byId("close-blind").addEventListener("click", () => (location.hash = "figures"));
byId("finish").addEventListener("click", () => change({ revealed: true }));
byId("restart").addEventListener("click", () => confirm("Discard these votes and start again?") && change(newTest()));
document.addEventListener("play", (event) => pauseAll(event.target), true);
addEventListener("hashchange", showAddressed);
showAddressed();
