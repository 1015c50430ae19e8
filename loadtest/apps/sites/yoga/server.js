// A GraphQL server with graphql-yoga's defaults. It sets no caching headers.
import { createHmac, randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { GraphQLError } from 'graphql';
import { createSchema, createYoga } from 'graphql-yoga';

const { SITE_PASSWORD, PORT } = process.env;
const signed = (name) => `${name}.${createHmac('sha256', SITE_PASSWORD).update(name).digest('hex')}`;

function context({ request: { headers } }) {
  const cookies = Object.fromEntries((headers.get('cookie') ?? '').split('; ').map((pair) => pair.split('=')));
  const proof = cookies.sid ?? headers.get('x-user-token') ?? headers.get('authorization')?.replace('Bearer ', '') ?? '';
  const [name] = proof.split('.');
  return { cookies, caller: proof === signed(name) ? name : null };
}

function checkToken(token, cookies) {
  if (token !== cookies.csrf) throw new GraphQLError('The token is not yours');
}

const typeDefs = `
  type Query { me: String, orders: [String], article(name: String!): String, token(form: String!): String }
  type Mutation {
    logIn(token: String!, name: String!, password: String!): String
    contact(token: String!, name: String!): String
  }`;

const resolvers = {
  Query: {
    me: (_, __, { caller }) => `Hello ${caller ?? 'stranger'}`,
    article: (_, { name }) => `About the ${name}.`,
    orders(_, __, { caller }) {
      if (!caller) throw new GraphQLError('Sign in first'); // with status 200
      return [`An order of ${caller}`];
    },
    token(_, __, { cookies, res }) {
      const token = cookies.csrf ?? randomUUID();
      if (!cookies.csrf) res.setHeader('Set-Cookie', `csrf=${token}; Path=/`);
      return token;
    },
  },
  Mutation: {
    logIn(_, { token, name, password }, { cookies, res }) {
      checkToken(token, cookies);
      if (password !== SITE_PASSWORD) return 'Wrong password';
      res.setHeader('Set-Cookie', `sid=${signed(name)}; Path=/; HttpOnly`);
      return `Hello ${name}`;
    },
    contact(_, { token, name }, { cookies }) {
      checkToken(token, cookies);
      return `Thanks, ${name}`;
    },
  },
};

createServer(createYoga({ schema: createSchema({ typeDefs, resolvers }), context })).listen(PORT, '127.0.0.1');
