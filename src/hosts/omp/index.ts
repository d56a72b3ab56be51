import { getPluginsLockfile } from "@oh-my-pi/pi-utils";
import type { Omp } from "./api.ts";
import { registerInOmp } from "./register.ts";

/** The entry that OMP loads. OMP itself says where its plugin settings are, so profiles need no code here. */
export default function omp(api: Omp): Promise<void> {
  return registerInOmp(api, { lockFile: getPluginsLockfile(), cwd: process.cwd(), env: process.env });
}
