/** From mildest to worst. */
export const REMEDIES = ['none', 'test', 'reboot', 'replace', 'hold'] as const;
