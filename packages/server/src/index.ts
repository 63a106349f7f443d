export { Member } from './member.js';
