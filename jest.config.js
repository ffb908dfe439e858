module.exports = {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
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
  testTimeout: 120_000,
  maxWorkers: 2,
};
