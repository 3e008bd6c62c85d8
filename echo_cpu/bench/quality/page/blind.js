"use strict";

const byId = (id) => document.getElementById(id);
const players = [byId("a"), byId("b")];

// Each contest is one variant against the first of its section, over all prompts.
const contests = [];
for (const section of document.querySelectorAll("section")) {
  const articles = [...section.querySelectorAll("article")];
  const [against, ...rivals] = [...articles[0].querySelectorAll("figure")].map((figure) => figure.dataset.label);
  rivals.forEach((rival, index) => {
    const pairs = articles.map((article) => {
      const sounds = article.querySelectorAll("audio");
      return { text: article.querySelector(".text").textContent, against: sounds[0], rival: sounds[index + 1] };
    });
    contests.push({ against, rival, pairs });
    byId("rival").add(new Option(`${rival}, ${section.dataset.title.toLowerCase()}`));
  });
}

let contest, queue, sides, votes;

function shuffled(items) {
  return items.map((item) => [Math.random(), item]).sort((a, b) => a[0] - b[0]).map(([, item]) => item);
}

function pauseAll(except) {
  for (const audio of document.querySelectorAll("audio")) if (audio !== except) audio.pause();
}

function showBlind(blind) {
  pauseAll();
  byId("blind").hidden = !blind;
  byId("report").hidden = byId("open-blind").hidden = blind;
}

function start() {
  contest = contests[byId("rival").selectedIndex];
  queue = shuffled(contest.pairs);
  votes = { against: 0, rival: 0, tie: 0 };
  byId("outcome").textContent = "";
  byId("trial").hidden = byId("finish").hidden = false;
  next();
}

function next() {
  const pair = queue.pop();
  if (!pair) return finish();
  sides = shuffled(["against", "rival"]);
  players.forEach((player, index) => (player.src = pair[sides[index]].src));
  byId("text").textContent = pair.text;
  byId("count").textContent = `Pair ${contest.pairs.length - queue.length} of ${contest.pairs.length}`;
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

function finish() {
  pauseAll();
  const p = signTest(votes.against, votes.rival);
  const winner = votes.against > votes.rival ? contest.against : contest.rival;
  byId("trial").hidden = byId("finish").hidden = true;
  byId("outcome").textContent =
    `Votes: ${contest.against} ${votes.against}, ${contest.rival} ${votes.rival}, no difference ${votes.tie}. ` +
    (p < 0.05 ? `You prefer ${winner}` : "That could be chance") +
    ` (sign test, p ${p < 0.001 ? "< 0.001" : `= ${p.toFixed(3)}`}).`;
}

for (const button of document.querySelectorAll("[data-vote]")) {
  button.addEventListener("click", () => {
    votes[sides[button.dataset.vote] ?? "tie"] += 1;
    next();
  });
}
byId("open-blind").addEventListener("click", () => {
  showBlind(true);
  start();
  byId("blind").scrollIntoView();
});
byId("close-blind").addEventListener("click", () => showBlind(false));
byId("rival").addEventListener("change", start);
byId("finish").addEventListener("click", finish);
document.addEventListener("play", (event) => pauseAll(event.target), true);
byId("open-blind").hidden = contests.length === 0;
