// Making one journal of two: the browser's twin of lessons/predictions/merging.py.

function nameKey(name) {
  return (name ?? "").normalize("NFKC").toUpperCase().toLowerCase().trim().split(/\s+/).join(" ");
}

function answerCount(journal) {
  return Object.keys(journal.answers).length;
}

/** Why the other journal may be somebody else's, or "". */
function doubtAbout(here, other) {
  const names = [nameKey(here.name), nameKey(other.name)];
  const bothNamed = names.every(Boolean);
  let why = "";
  if (bothNamed && names[0] !== names[1]) why = "The names differ.";
  else if (answerCount(here) && here.student_id !== other.student_id && !bothNamed) {
    why = "Their ids differ, as yours also would after an earlier visit to Binder.";
  }
  const described = (journal) =>
    `${counted(answerCount(journal), "answer")} and ${journal.name ? `the name “${journal.name}”` : "no name"}`;
  return why && `That journal may be another student's. It has ${described(other)}; the one here has ${described(here)}. ${why}`;
}

/** Add the other's answers. The earliest attempt stays the first, and `here` wins a tie. */
function absorb(here, other) {
  for (const quizId of other.seen) noteResult(here, quizId, wasOpened(other, quizId));
  for (const [id, theirs] of Object.entries(other.answers)) {
    here.answers[id] = here.answers[id] ? joined(here.answers[id], theirs) : theirs;
  }
}

function joined(ours, theirs) {
  // Of two copies of one attempt, a release that knew fewer fields may have rewritten one.
  const lacks = (attempt) => Number((attempt.result_opened ?? null) === null);
  const time = (attempt) => microseconds(attempt.at);
  const older = [ours, theirs].sort((a, b) => time(a.first) - time(b.first) || lacks(a.first) - lacks(b.first));
  const newer = [ours, theirs].sort((a, b) => time(b.latest) - time(a.latest) || lacks(a.latest) - lacks(b.latest));
  const entry = { first: older[0].first, latest: newer[0].latest };
  setResults(entry, earliestResult(older[0]) ?? earliestResult(older[1]), newer[0].result ?? newer[1].result);
  entry.question = ours.question || theirs.question;
  entry.labels = Object.keys(ours.labels ?? {}).length ? ours.labels : theirs.labels;
  return entry;
}

/** When a merge is undone, give `restored` every answer that was locked after it. */
function carryOver(now, restored, since) {
  const isLater = (attempt) => microseconds(attempt.at) > microseconds(since);
  for (const [id, entry] of Object.entries(now.answers)) {
    if (!isLater(entry.latest)) continue;
    const [kept, earlier] = [{ ...entry }, restored.answers[id]];
    if (earlier) {
      kept.first = earlier.first;
      setResults(kept, earliestResult(earlier), entry.result);
    } else if (!isLater(entry.first)) {
      kept.first = entry.latest; // the first attempt came with the file
      setResults(kept, null, entry.result);
    }
    restored.answers[id] = kept;
  }
}

/** What a merge did, in sentences for the student. */
function changes(before, after) {
  const moved = (attempt) =>
    Object.entries(before.answers).filter(
      ([id, entry]) => microseconds(entry[attempt].at) !== microseconds(after.answers[id][attempt].at),
    ).length;
  const [earlier, later, added] = [moved("first"), moved("latest"), answerCount(after) - answerCount(before)];
  const total = answerCount(after).toLocaleString("en");
  const said = [added ? `${counted(added, "answer")} added, making ${total}.` : "It had no new answers."];
  if (earlier) {
    said.push(`For ${counted(earlier, "question")}, the file's first attempt was earlier, and now counts as first.`);
  }
  if (later) said.push(`For ${counted(later, "question")}, the file's answer was newer, and is now the one shown.`);
  if (after.name !== before.name) said.push(`The name is now “${after.name}”${before.name ? `, not “${before.name}”` : ""}.`);
  if (after.student_id !== before.student_id && answerCount(before)) said.push("This journal now has the file's id.");
  return said;
}
