// Loads spent's addon into Node.js. Whatever goes wrong here, the program must run as it would have.
'use strict';

try {
    const major = Number(process.versions.node.split('.')[0]);
    if (major >= 14 && process.arch === 'x64') {
        // This gives each interpreted function a frame with its name. V8 aborts if it may not generate one.
        if (!/jitless|lite.mode/.test(`${process.execArgv.join(' ')} ${process.env.NODE_OPTIONS}`)) {
            require('v8').setFlagsFromString('--interpreted-frames-native-stack');
        }
        process.dlopen({ exports: {} }, `${__dirname}/libspent-node.so`);
    }
} catch {
    // Addons are forbidden, so generated code stays nameless.
}
delete require.cache[__filename];
