/** From mildest to worst. */
export const REMEDIES = ['none', 'reboot', 'replace'] as const;
