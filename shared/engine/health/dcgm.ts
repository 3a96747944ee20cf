/** DCGM's errors that describe the set-up and not the hardware, so that no reboot helps. */
const SETUP_ERRORS = new Map([
  [18, 'NO_ACCESS_TO_FILE'],
  [21, 'BAD_PARAMETER'],
  [22, 'CANNOT_OPEN_LIB'],
  [23, 'DENYLISTED_DRIVER'],
  [24, 'NVML_LIB_BAD'],
  [25, 'GRAPHICS_PROCESSES'],
  [26, 'HOSTENGINE_CONN'],
  [28, 'BAD_CUDA_ENV'],
  [29, 'PERSISTENCE_MODE'],
  [55, 'ECC_DISABLED'],
  // Every node on which no IMEX daemon runs has this one.
  [122, 'IMEX_UNHEALTHY'],
]);

/** As EKS's agent and NVSentinel spell them. */
const SETUP_CODES = new Set(
  [...SETUP_ERRORS].flatMap(([number, name]) => [`DCGMHealthCode${number}`, `DCGM_FR_${name}`]),
);

export const describesSetup = (code: string): boolean => SETUP_CODES.has(code);
