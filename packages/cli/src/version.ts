/** Written by `npm run set-version`. */
export const VERSION = '0.2.0';
