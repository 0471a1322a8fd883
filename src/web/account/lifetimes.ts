/** When a new key can expire. Each `id` is a number of days. */
export const LIFETIMES = [1, 7, 30, 90, 365].map((days) => ({
  id: String(days),
  name: days === 1 ? "In a day" : `In ${days} days`,
}));
