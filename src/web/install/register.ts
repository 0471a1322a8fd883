/** Gives the registration once its worker is active. Registering again changes nothing. */
export async function registerWorker(): Promise<ServiceWorkerRegistration> {
  await navigator.serviceWorker.register(new URL("service-worker.js", document.baseURI));
  return navigator.serviceWorker.ready;
}
