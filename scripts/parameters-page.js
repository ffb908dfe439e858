// Prints docs/parameters.md from the built-in components' declarations. `npm run docs` saves it.
const { formatValue } = require('../dist/config');
const { init } = require('../dist');

const INTRODUCTION = `# Parameters

<!-- Generated from the declarations by \`npm run docs\`. -->

[Configuration](configuration.md) says how to set these, and \`rankwire info\` shows their values on your machine. The
level says who a parameter is for: a user, someone tuning a job, or a developer.`;

const row = (cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;

function describe({ name, kind, default: initial, level, help, allowed, deprecated }) {
  const text = formatValue(kind, initial);
  const values = allowed.replace(/ \(.*?\)/, '').replace(/^(a|one of) /, '');
  return row([`\`${name}\``, text ? `\`${text}\`` : 'empty', values, level, deprecated ? `Deprecated. ${help}` : help]);
}

function section(prefix, params) {
  const header = ['Name', 'Default', 'Values', 'Level', 'Meaning'];
  const rows = params.filter((param) => param.prefix === prefix).map(describe);
  return [`## ${prefix}`, '', row(header), row(header.map(() => '---')), ...rows].join('\n');
}

async function main() {
  const runtime = await init({ job: false });
  const params = runtime.registry.configuration.report();
  await runtime.close();
  const prefixes = [...new Set(params.map(({ prefix }) => prefix))].sort();
  console.log([INTRODUCTION, ...prefixes.map((prefix) => section(prefix, params))].join('\n\n'));
}

main();
