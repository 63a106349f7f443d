export { StorageError, type StorageErrorCode } from './errors.js';
export { openStorage, type Storage, type StorageOptions } from './storage.js';
