# From the top of the repository: docker build -f examples/service/Dockerfile -t drover .
# .ci/image runs these steps without an engine, so keep each on one line and its paths relative.
FROM node:24-slim AS build
WORKDIR /src
COPY package.json package-lock.json serverless.yml tsconfig.json ./
COPY .tools .tools
COPY cli cli
COPY functions functions
COPY shared shared
COPY examples/policy.yaml examples/
COPY examples/alerts/policy.yaml examples/alerts/
RUN npm ci --include=dev --ignore-scripts
RUN node .tools/build.mjs --prune
RUN npm prune --omit=dev --ignore-scripts
RUN mkdir bin state && ln -s ../dist/cli/drover.mjs bin/drover

FROM node:24-slim
WORKDIR /opt/drover
COPY --from=build /src/node_modules node_modules
COPY --from=build /src/dist/cli dist/cli
COPY --from=build /src/bin bin
COPY --from=build --chown=1000:1000 /src/state /var/lib/drover
ENV PATH=/opt/drover/bin:$PATH
USER 1000:1000
WORKDIR /var/lib/drover
ENTRYPOINT ["drover"]
CMD ["run"]
