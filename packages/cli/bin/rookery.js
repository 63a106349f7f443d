#!/usr/bin/env node
require('../../../bin/rookery.js');
