import { Op } from '@rookery/protocol';
import { getAllChildrenNumber, getChildren, getChildren2, getChildrenPage } from './children.js';
import { exists, getData } from './data.js';
import { getAcl } from './get-acl.js';
import { multiRead } from './multi-read.js';
import type { ReadOperation } from './operation.js';
import { getEphemerals, whoAmI } from './session.js';

export const READS: ReadonlyMap<number, ReadOperation> = new Map([
  [Op.Exists, exists],
  [Op.GetData, getData],
  [Op.GetAcl, getAcl],
  [Op.GetChildren, getChildren],
  [Op.GetChildren2, getChildren2],
  [Op.GetChildrenPage, getChildrenPage],
  [Op.GetAllChildrenNumber, getAllChildrenNumber],
  [Op.GetEphemerals, getEphemerals],
  [Op.MultiRead, multiRead],
  [Op.WhoAmI, whoAmI],
]);
