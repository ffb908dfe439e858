require('./job.js')(require('rankwire'));
