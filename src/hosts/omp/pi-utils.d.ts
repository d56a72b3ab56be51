/** OMP supplies this package to the extensions that it loads. */
declare module "@oh-my-pi/pi-utils" {
  export function getPluginsLockfile(): string;
}
