# From the repository's root: docker build -f deploy/docker/Dockerfile -t rookery:0.2.0 .
FROM node:22-bookworm-slim AS build
WORKDIR /opt/rookery
COPY . .
RUN npm ci --include=dev --ignore-scripts && npm run build && npm prune --omit=dev --ignore-scripts \
  && rm -rf node_modules/@rookery node_modules/.bin \
  && mkdir image && mv package.json bin dist node_modules deploy/docker/entrypoint.sh image/

FROM node:22-bookworm-slim
COPY --from=build /opt/rookery/image /opt/rookery
RUN ln -s /opt/rookery/bin/rookery.js /usr/local/bin/rookery && install -d -o 1000 -g 1000 /data /datalog /conf
# The same user and folders as in ZooKeeper's official image, so that its volumes carry over.
USER 1000:1000
VOLUME ["/data", "/datalog"]
EXPOSE 2181 2888 8080
ENTRYPOINT ["/opt/rookery/entrypoint.sh"]
