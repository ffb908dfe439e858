module.exports = {
  roots: ['<rootDir>/test'],
  // *.stacks.ts need other launchers, other versions or an emulated machine, or take long.
  testMatch: [process.env.TEST_STACKS ? '**/*.stacks.ts' : '**/*.test.ts'],
  transform: {
    '\\.ts$': [
      'ts-jest',
      {
        tsconfig: {
          module: 'commonjs',
          target: 'ES2022',
          isolatedModules: true,
          useDefineForClassFields: false,
          esModuleInterop: true,
        },
        diagnostics: false,
      },
    ],
  },
  moduleNameMapper: {
    '^\\./kernels\\.wasm$': '<rootDir>/dist/components/collectives/base/kernels.wasm.js',
    '^\\./word-swapper\\.wasm$': '<rootDir>/dist/components/onesided/word-swapper.wasm.js',
  },
  testSequencer: '<rootDir>/test/support/sequencer.js',
  testTimeout: 120_000,
  maxWorkers: 2,
};
