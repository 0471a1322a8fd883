// FORWARD
export * from "./engines/model-trial.ts";
