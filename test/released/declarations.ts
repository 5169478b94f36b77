import { join } from 'node:path';
import { SyntaxKind } from 'typescript/ast';
import { API, ModuleKind, SymbolFlags } from 'typescript/sync';
import manifest from '../../package.json';
import { leaf, type Outline } from './outline.ts';

const ROOT = join(import.meta.dirname, '../..');
const DIST = join(ROOT, 'dist').replaceAll('\\', '/');

/** What each entry point exports, then every declaration that those exports reach. It reads `dist`. */
export function readDeclarations(): Outline {
  const entries = Object.entries(manifest.exports).filter(([, target]) => target.types);
  const api = new API({ cwd: ROOT });
  try {
    const files = entries.map(([, target]) => join(ROOT, target.types));
    const program = api.createProgram(files, { module: ModuleKind.NodeNext, types: [] });
    const { checker } = program.getProject();
    const resolve = (symbol) => (symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);

    const reached = new Set();
    const reach = (symbol) => {
      for (const handle of symbol.declarations) {
        const node = handle.resolve();
        if (!node.getSourceFile().fileName.startsWith(DIST) || !isTopLevel(node) || reached.has(node)) continue;
        reached.add(node);
        for (const name of namesIn(node)) reach(resolve(checker.getSymbolAtLocation(name)));
      }
    };

    const exported = entries.map(([path], index) => {
      const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(files[index])));
      const lines = symbols.map((symbol) => {
        const target = resolve(symbol);
        reach(target);
        const name = target.name === symbol.name ? symbol.name : `${target.name} as ${symbol.name}`;
        return target.flags & SymbolFlags.Value ? name : `type ${name}`;
      });
      return { line: `import from '${path.replace('.', manifest.name)}'`, under: lines.sort().map(leaf) };
    });
    const byName = (a, b) => a.name.text.localeCompare(b.name.text, 'en');
    return [...exported, ...[...reached].sort(byName).map(outlineOf)];
  } finally {
    api.close();
  }
}

const isTopLevel = (node) =>
  node.parent?.kind === SyntaxKind.SourceFile || node.kind === SyntaxKind.VariableDeclaration;

const isPrivate = ({ name, modifiers }) =>
  name?.kind === SyntaxKind.PrivateIdentifier || modifiers?.some(({ kind }) => kind === SyntaxKind.PrivateKeyword);

function childrenOf(node) {
  const children = [];
  node.forEachChild((child) => void children.push(child));
  return children;
}

/** The names of the types and values that `node` refers to. */
function namesIn(node) {
  const own = node.typeName ?? node.exprName ?? node.qualifier ?? node.expression;
  return [...(own ? [own] : []), ...childrenOf(node).flatMap(namesIn)];
}

/** Each member of an object type or of a named union is a line of its own, so that a new one changes no other. */
function outlineOf(node) {
  const text = node.getSourceFile().text;
  if (node.members) {
    const under = node.members.filter((member) => !isPrivate(member)).map(outlineOf);
    return { line: tidy(text.slice(node.pos, node.members.pos - 1)), under };
  }
  if (node.kind === SyntaxKind.TypeAliasDeclaration && node.type.kind === SyntaxKind.UnionType) {
    return { line: tidy(text.slice(node.pos, node.type.pos)), under: node.type.types.map(alternativeOf) };
  }
  const objects = objectsIn(node);
  const mark = (index) => (objects.length > 1 ? `${index + 1}: ` : '');
  const pieces = objects.map((object, index) => `${text.slice(objects[index - 1]?.end ?? node.pos, object.pos)} {…}`);
  const line = tidy(pieces.join('') + text.slice(objects.at(-1)?.end ?? node.pos, node.end));
  return {
    line: node.kind === SyntaxKind.VariableDeclaration ? `const ${line}` : line,
    under: objects.flatMap((object, index) =>
      object.members.map(outlineOf).map((member) => ({ ...member, line: mark(index) + member.line })),
    ),
  };
}

/** An object in a union goes by its first member, which tells it from the others. */
function alternativeOf(node) {
  const { line, under } = outlineOf(node);
  return node.members ? { line: `| { ${under[0].line}, … }`, under: under.slice(1) } : { line: `| ${line}`, under };
}

const objectsIn = (node) =>
  childrenOf(node).flatMap((child) => (child.kind === SyntaxKind.TypeLiteral ? [child] : objectsIn(child)));

const tidy = (text) =>
  text
    .replace(/\/\*\*[\s\S]*?\*\//g, '')
    .replace(/import\([^)]*\)\./g, '')
    .replace(/\s+/g, ' ')
    .replace(/([(<[]) /g, '$1')
    .trim()
    .replace(/^(?:export )?(?:declare )?|;$/g, '');
