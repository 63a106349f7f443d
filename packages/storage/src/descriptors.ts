/** The most file descriptors that an open store holds at once. */
export const MAX_STORAGE_DESCRIPTORS = 48;
