export const TOTALS = {
  agent: { allowed: 5, denied: 3 },
  runtime: { allowed: 7, denied: 13 },
  unknown: { allowed: 0, denied: 0 },
};
