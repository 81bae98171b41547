// Who holds the bill, and the way from it to the one after, as bill.py works them out. That gives the reasons.
import { cellOf, columnOf, grouped, named, report } from "./data.js";

const { parts: PARTS, steps: STEPS } = report.bill;
const CENT = 0.01;
const key = (name) => `${name}_per_month`;
const cleaned = (amount) => +amount.toFixed(3);
const rounded = (amount) => Math.floor(cleaned(amount) + 0.5);
export const sumOf = (parts, field) => parts.reduce((sum, part) => sum + part[field], 0);

function sum(table, name, knownWith) {
  const amount = (row) => cellOf(table, row, key(name)) ?? (knownWith && cellOf(table, row, key(knownWith)) !== null ? 0 : NaN);
  return table.rows.length ? cleaned(table.rows.reduce((all, row) => all + amount(row), 0)) : NaN;
}

const part = (name, cost, saving = NaN) => ({ name, cost, unused: NaN, heldGpus: NaN, cuts: NaN, raises: NaN, saving });

function ofWorkloads(name, table, cost) {
  const measured = (column) => (table.rows.some((row) => cellOf(table, row, key(column)) !== null) ? sum(table, column, cost) : NaN);
  const [cuts, raises] = [sum(table, "cuts", cost), sum(table, "raises", cost)];
  return { name, cost: sum(table, cost), unused: measured("cost_unused"), heldGpus: measured("cost_gpu_idle"), cuts, raises, saving: cuts - raises };
}

function ofTeams(teams, pools) {
  const waste = ({ cuts, unused, heldGpus }) => (cuts || unused || 0) + (heldGpus || 0);
  const parts = [...grouped(teams.rows, (row) => cellOf(teams, row, "team"))].map(([team, rows]) => ({ ...ofWorkloads(team, { ...teams, rows }, "cost"), team }));
  const withTeams = new Set([null, ...teams.rows.map((row) => cellOf(teams, row, "cluster"))]);
  const teamless = pools.rows.filter((row) => !withTeams.has(cellOf(pools, row, "cluster")));
  if (teamless.length) parts.push(ofWorkloads(PARTS.teamless, { ...pools, rows: teamless }, "cost_requested"));
  return parts.sort((a, b) => waste(b) - waste(a) || (a.name > b.name) - (a.name < b.name));
}

function restOf(pools, shown) {
  const [today, idle, cost] = [sum(pools, "cost"), sum(pools, "cost_idle"), sumOf(shown, "cost")];
  if (Number.isNaN(idle) && !Number.isNaN(today)) return { unread: part(PARTS.unread, today - cost) };
  const ofAll = sum(pools, "saving_advice", "cost_after") - sum(pools, "saving_idle", "cost_after");
  const [gpus, ofGpus] = [sum(pools, "cost_gpu_spare", "cost_idle"), sum(pools, "saving_gpu_spare", "cost_after")];
  const ofIdle = today - sum(pools, "cost_after") - ofAll - ofGpus, rest = {};
  if (today - idle - cost >= CENT) rest.others = part(PARTS.others, today - idle - cost, ofAll - sumOf(shown, "saving"));
  if (gpus >= CENT) rest.gpus = part(PARTS.gpus, gpus, ofGpus);
  if (!(idle - gpus < CENT && Math.abs(ofIdle) < CENT)) rest.idle = part(PARTS.idle, idle - gpus, ofIdle);
  return rest;
}

function apportion(parts, field, whole = NaN) {
  const known = parts.filter((each) => !Number.isNaN(each[field])).map((each) => {
    const amount = cleaned(each[field]);
    return { each, amount, floor: Math.floor(amount), left: cleaned(amount - Math.floor(amount)) };
  });
  const up = rounded(Number.isNaN(whole) || known.length < parts.length ? sumOf(known, "amount") : whole) - sumOf(known, "floor");
  for (const [position, { each, floor }] of known.sort((a, b) => b.left - a.left).entries()) each[field] = floor + (position < up);
}

// Null without prices, and where the currencies differ. NaN is unknown.
export function workOut(tables) {
  const [pools, teams] = [named(tables, "pools"), named(tables, "teams")];
  if (!pools || !columnOf(pools, key("cost"))?.summed) return null;
  const [today, after, packing] = ["cost", "cost_after", "saving_packing"].map((name) => sum(pools, name));
  const shown = teams ? ofTeams(teams, pools) : [ofWorkloads(PARTS.all, pools, "cost_requested")];
  const rest = restOf(pools, shown), isAll = !Number.isNaN(today) && !rest.others && !rest.unread;
  if (!teams && !isAll) shown[0].name = PARTS.shown;
  const parts = [...shown, ...Object.values(rest)];

  apportion(parts, "cost", today);
  for (const field of ["unused", "heldGpus", "cuts", "raises"]) apportion(parts, field);
  for (const each of shown) each.saving = each.cuts - each.raises;
  for (const each of Object.values(rest)) each.saving = rounded(each.saving);
  if (rest.idle) rest.idle.saving = rounded(today) - rounded(after) - sumOf(parts.slice(0, -1), "saving");
  for (const each of parts) each.after = each.cost - each.saving;

  const start = rounded(today), end = Number.isNaN(after) ? NaN : sumOf(parts, "after");
  const steps = { packing: rounded(today - packing) - start, cuts: 0 - sumOf(shown, "cuts"), raises: sumOf(shown, "raises"), others: rest.others ? 0 - rest.others.saving : 0 };
  const idle = Object.values(steps).reduce((left, step) => left - step, end - start);
  const way = { today: start, ...steps, idle, after: end, shown: isAll ? null : sumOf(shown, "cost") };
  return { parts, rest, way, hasAdvice: key("cuts") in pools.at };
}

// Each with the bill as it stands after that step.
export function stepsOf({ way, hasAdvice }) {
  const leftOut = hasAdvice ? (way.others === 0 ? ["others"] : []) : ["cuts", "raises", "others", "idle"];
  let level = 0;
  return Object.entries(STEPS).filter(([name]) => !leftOut.includes(name)).map(([name, [title, meaning]]) => {
    level = name === "after" ? way.after : level + way[name];
    return { name, title, meaning, level, change: ["today", "after"].includes(name) ? null : way[name] };
  });
}

export const FIELDS = { part: "name", cost_per_month: "cost", cost_unused_per_month: "unused", cost_gpu_idle_per_month: "heldGpus",
  cuts_per_month: "cuts", raises_per_month: "raises", saving_per_month: "saving", cost_after_per_month: "after" };
export const known = (amount) => (Number.isNaN(amount) ? null : amount);

// The tables `bill` and `savings` again, from what the filters left of the others.
export function withBill(tables) {
  const bill = workOut(tables);
  return !bill ? tables : tables.map((table) => {
    if (table.name === "bill") return { ...table, rows: bill.parts.map((each) => table.columns.map((column) => known(each[FIELDS[column.key]]))) };
    return table.name === "savings" ? { ...table, rows: stepsOf(bill).map((each) => [each.title, each.change, each.level, each.meaning].map(known)) } : table;
  });
}
