export * from './ensemble.js';
export * from './four-letter-word.js';
export * from './member.js';
export * from './ports.js';
export * from './processes.js';
export * from './roles.js';
export * from './super-user.js';
export * from './until.js';
