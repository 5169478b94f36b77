import { createProgram } from '../../src/cli/program.ts';
import { leaf, type Outline } from './outline.ts';

/** Each command, with its arguments and flags. The wording of the help is left out, since it may change. */
export function readCommands(): Outline {
  return outlineOf(createProgram(undefined), []);
}

function outlineOf(command, parents): Outline {
  const names = [...parents, command.name()];
  const under = [
    ...command.aliases().map((alias) => leaf(`also ${alias}`)),
    ...command.registeredArguments.map(argumentOf),
    ...command.options.map(flagOf),
  ];
  return [{ line: names.join(' '), under }, ...command.commands.flatMap((inner) => outlineOf(inner, names))];
}

function argumentOf(argument, index) {
  const line = `argument ${index + 1}: ${argument.name()}${argument.variadic ? '…' : ''}`;
  return { line: argument.required ? `required ${line}` : line, under: detailsOf(argument) };
}

function flagOf(flag) {
  const line = `${flag.long}${flag.required ? ' <value>' : flag.optional ? ' [value]' : ''}${flag.variadic ? '…' : ''}`;
  return { line: flag.mandatory ? `required ${line}` : line, under: detailsOf(flag) };
}

function detailsOf({ short, envVar, defaultValue, argChoices = [] }) {
  const details = [
    short && `also ${short}`,
    envVar && `or from $${envVar}`,
    defaultValue !== undefined && `default ${defaultValue}`,
    ...argChoices.map((choice) => `may be ${choice}`),
  ];
  return details.filter(Boolean).map(leaf);
}
